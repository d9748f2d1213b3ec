//! A user's `authorized_keys`.

use anyhow::{Result, bail};

use super::{
    KeyFile, config_of, fingerprint, fingerprint_algorithm, is_key_type, key_type, user_named,
};
use crate::data::{Map, Value};
use crate::engine::{Function, Machine, Params};
use crate::map;
use crate::system::checksum::Algorithm;
use crate::system::config_file::one_line;

pub const FUNCTIONS: &[Function] = &[
    Function::host(
        "ssh.auth_keys",
        "user, config=, fingerprint_hash_type=",
        "A user's authorized keys.",
        auth_keys,
    ),
    Function::host(
        "ssh.check_key",
        "user, key, enc, comment, options, config=, cache_keys=, fingerprint_hash_type=",
        "Whether a key is authorized: exists, update or add.",
        |_, params| {
            let key = Key::from_params(&params.required_text("key")?, params)?;
            Ok(match AuthorizedKeys::open(params)?.set(&key) {
                Effect::Unchanged => "exists",
                Effect::Updated => "update",
                Effect::Added => "add",
            }
            .into())
        },
    ),
    Function::host(
        "ssh.set_auth_key",
        "user, key, enc=, comment=, options=, config=, cache_keys=, fingerprint_hash_type=",
        "Authorize a key.",
        |_, params| {
            let mut keys = AuthorizedKeys::open(params)?;
            let said = match keys.set(&Key::from_params(&params.required_text("key")?, params)?) {
                Effect::Unchanged => return Ok("no change".into()),
                Effect::Updated => "replace",
                Effect::Added => "new",
            };
            keys.save().map(|()| said.into())
        },
    ),
    Function::host(
        "ssh.rm_auth_key",
        "user, key, config=, fingerprint_hash_type=",
        "Remove an authorized key.",
        |_, params| {
            let mut keys = AuthorizedKeys::open(params)?;
            if !keys.remove(&params.required_text("key")?) {
                return Ok("Key not present".into());
            }
            keys.save().map(|()| "Key removed".into())
        },
    ),
];

fn auth_keys(_: &Machine, params: &Params) -> Result<Value> {
    let algorithm = fingerprint_algorithm(params)?;
    let describe = |key: Key| {
        let described = map! {
            "enc" => key.enc,
            "comment" => key.comment,
            "options" => Value::from_iter(key.options.split(',').filter(|option| !option.is_empty())),
            "fingerprint" => fingerprint(&key.key, algorithm),
        };
        (key.key, described)
    };
    Ok(AuthorizedKeys::open(params)?
        .keys()
        .into_iter()
        .map(describe)
        .collect::<Map>()
        .into())
}

#[derive(Clone, Debug, PartialEq)]
pub struct Key {
    /// With commas between them.
    pub options: String,
    enc: String,
    pub key: String,
    comment: String,
}

impl Key {
    /// A line of the file: options if any, a type, the key and a comment if any.
    pub fn parse(line: &str) -> Option<Self> {
        let line = line.trim();
        let (first, rest) = first_word(line);
        let (options, (enc, rest)) = if is_key_type(first) {
            ("", (first, rest))
        } else {
            (first, first_word(rest))
        };
        let (key, comment) = first_word(rest);
        let is_key = !line.starts_with('#')
            && is_key_type(enc)
            && fingerprint(key, Algorithm::Md5).is_some();
        is_key.then(|| Self {
            options: options.to_owned(),
            enc: enc.to_owned(),
            key: key.to_owned(),
            comment: Vec::from_iter(comment.split_whitespace()).join(" "),
        })
    }

    /// `text` is a line, or a key with or without a comment. The arguments supply what it lacks.
    pub fn from_params(text: &str, params: &Params) -> Result<Self> {
        let text = one_line("A key", text.trim())?;
        let enc = params.text("enc")?.unwrap_or_else(|| "ssh-rsa".to_owned());
        let Some(mut key) =
            Self::parse(text).or(Self::parse(&format!("{} {text}", key_type(&enc)?)))
        else {
            bail!("Invalid public ssh key, most likely has spaces or invalid syntax");
        };
        if key.options.is_empty() {
            key.options = options_of(params)?;
        }
        if key.comment.is_empty() {
            let comment = params.text("comment")?.unwrap_or_default();
            key.comment =
                Vec::from_iter(one_line("'comment'", &comment)?.split_whitespace()).join(" ");
        }
        Ok(key)
    }

    fn line(&self) -> String {
        let Self {
            options,
            enc,
            key,
            comment,
        } = self;
        format!("{options} {enc} {key} {comment}")
            .trim_start()
            .to_owned()
    }
}

/// A space outside quotes would end the options, and let what follows pass for a key.
pub fn options_of(params: &Params) -> Result<String> {
    let options = params.texts("options")?.join(",");
    if first_word(&format!("{} .", one_line("'options'", &options)?)) != (&options, ".")
        || options.starts_with('#')
    {
        bail!("'options' may have spaces only within quotes: {options}");
    }
    Ok(options)
}

/// As sshd splits a line: a space within double quotes does not count.
fn first_word(text: &str) -> (&str, &str) {
    let (mut is_quoted, mut previous) = (false, ' ');
    let end = text.find(|letter| {
        is_quoted ^= letter == '"' && previous != '\\';
        previous = letter;
        !is_quoted && matches!(letter, ' ' | '\t')
    });
    let (word, rest) = text.split_at(end.unwrap_or(text.len()));
    (word, rest.trim_start())
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Effect {
    Unchanged,
    Added,
    Updated,
}

pub struct AuthorizedKeys(KeyFile);

impl AuthorizedKeys {
    /// From `user` and `config`, which has `%h` and `%u` as in sshd's `AuthorizedKeysFile`.
    pub fn open(params: &Params) -> Result<Self> {
        let user = user_named(&params.required_text("user")?)?;
        let config = config_of(params, ".ssh/authorized_keys")?;
        let (config, mut path) = (config.to_string_lossy(), String::new());
        let mut letters = config.chars();
        while let Some(letter) = letters.next() {
            match (letter == '%').then(|| letters.next()) {
                None | Some(Some('%')) => path.push(letter),
                Some(Some('u')) => path += &user.name,
                Some(Some('h')) => path += &user.dir.to_string_lossy(),
                Some(_) => bail!("'config' may hold %h, %u and %%, but no other %: {config}"),
            }
        }
        KeyFile::open(&user.dir.join(path), Some(user)).map(Self)
    }

    pub fn keys(&self) -> Vec<Key> {
        self.0
            .lines
            .iter()
            .filter_map(|line| Key::parse(line))
            .collect()
    }

    /// Every line with this key is made the same, since sshd honours any of them.
    pub fn set(&mut self, wanted: &Key) -> Effect {
        let mut effect = None;
        for line in &mut self.0.lines {
            match Key::parse(line).filter(|key| key.key == wanted.key) {
                Some(key) if key == *wanted => effect = effect.or(Some(Effect::Unchanged)),
                Some(_) => (*line, effect) = (wanted.line(), Some(Effect::Updated)),
                None => {}
            }
        }
        effect.unwrap_or_else(|| {
            self.0.lines.push(wanted.line());
            Effect::Added
        })
    }

    pub fn remove(&mut self, key: &str) -> bool {
        let count = self.0.lines.len();
        self.0
            .lines
            .retain(|line| Key::parse(line).is_none_or(|found| found.key != key));
        self.0.lines.len() < count
    }

    pub fn save(&self) -> Result<()> {
        self.0.save()
    }
}
