//! A user's `authorized_keys`.

use anyhow::{Result, bail};

use super::{FingerprintHash, KeyFile, fingerprint, is_key_type, key_type, user_named};
use crate::data::{Map, Value};
use crate::system::checksum::Algorithm;
use crate::system::config_file::one_line;
use crate::system::files::planned::PlannedFiles;
use crate::{arguments, map};

arguments! {
    pub struct KeyDetails {
        enc: String = "ssh-rsa",
        comment: String = "",
        options: Vec<String> = [],
    }
}

#[derive(Clone, Debug, PartialEq)]
pub struct AuthorizedKey {
    /// With commas between them.
    pub options: String,
    enc: String,
    pub key: String,
    comment: String,
}

impl AuthorizedKey {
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
    pub fn of(text: &str, details: &KeyDetails) -> Result<Self> {
        let text = one_line("A key", text.trim())?;
        let Some(mut key) =
            Self::parse(text).or(Self::parse(&format!("{} {text}", key_type(&details.enc)?)))
        else {
            bail!("Invalid public ssh key, most likely has spaces or invalid syntax");
        };
        if key.options.is_empty() {
            key.options = options_of(details)?;
        }
        if key.comment.is_empty() {
            key.comment =
                Vec::from_iter(one_line("'comment'", &details.comment)?.split_whitespace())
                    .join(" ");
        }
        Ok(key)
    }

    pub fn describe(&self, hash: FingerprintHash) -> Map {
        map! {
            "enc" => &self.enc,
            "comment" => &self.comment,
            "options" => Value::from_iter(self.options.split(',').filter(|option| !option.is_empty())),
            "fingerprint" => fingerprint(&self.key, hash.0),
        }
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
pub fn options_of(details: &KeyDetails) -> Result<String> {
    let options = details.options.join(",");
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
pub enum KeyEffect {
    Unchanged,
    Added,
    Updated,
}

pub struct AuthorizedKeys {
    pub file: KeyFile,
}

impl AuthorizedKeys {
    /// `config` has `%h` and `%u` as in sshd's `AuthorizedKeysFile`.
    pub fn open(user: &str, config: Option<&str>, planned: &PlannedFiles) -> Result<Self> {
        let user = user_named(user)?;
        let (config, mut path) = (config.unwrap_or(".ssh/authorized_keys"), String::new());
        let mut letters = config.chars();
        while let Some(letter) = letters.next() {
            match (letter == '%').then(|| letters.next()) {
                None | Some(Some('%')) => path.push(letter),
                Some(Some('u')) => path += &user.name,
                Some(Some('h')) => path += &user.dir.to_string_lossy(),
                Some(_) => bail!("'config' may hold %h, %u and %%, but no other %: {config}"),
            }
        }
        KeyFile::open(&user.dir.join(path), Some(user), planned).map(|file| Self { file })
    }

    pub fn keys(&self) -> Vec<AuthorizedKey> {
        self.file
            .lines
            .iter()
            .filter_map(|line| AuthorizedKey::parse(line))
            .collect()
    }

    /// Every line with this key is made the same, since sshd honours any of them.
    pub fn set(&mut self, wanted: &AuthorizedKey) -> KeyEffect {
        let mut effect = None;
        for line in &mut self.file.lines {
            match AuthorizedKey::parse(line).filter(|key| key.key == wanted.key) {
                Some(key) if key == *wanted => effect = effect.or(Some(KeyEffect::Unchanged)),
                Some(_) => (*line, effect) = (wanted.line(), Some(KeyEffect::Updated)),
                None => {}
            }
        }
        effect.unwrap_or_else(|| {
            self.file.lines.push(wanted.line());
            KeyEffect::Added
        })
    }

    pub fn remove(&mut self, key: &str) -> bool {
        let count = self.file.lines.len();
        self.file
            .lines
            .retain(|line| AuthorizedKey::parse(line).is_none_or(|found| found.key != key));
        self.file.lines.len() < count
    }
}
