//! A state's arguments as the words of an iptables rule. Each is the long option of its name.

use anyhow::{Result, bail};

use crate::data::arguments::{CommaList, FromValue};
use crate::data::{Map, Value};
use crate::system::command::split_words;

struct RuleWords {
    options: Map,
    words: Vec<String>,
}

pub fn words(options: &Map) -> Result<Vec<String>> {
    let mut rule = RuleWords {
        options: options.clone(),
        words: Vec::new(),
    };
    rule.take("if", None, "-i")?;
    rule.take("of", None, "-o")?;
    // The policy match has a `--proto` of its own.
    if options.get("match").and_then(Value::as_str) != Some("policy") {
        rule.take("proto", None, "-p")?;
    }
    rule.take("protocol", None, "-p")?;
    if let Some(matches) = rule.options.remove("match") {
        for name in CommaList::from_value("match", &matches)?.0 {
            rule.words.extend(["-m".to_owned(), name]);
        }
    }
    rule.take("name_", None, "--name")?;
    for set in rule
        .options
        .remove("match-set")
        .iter()
        .flat_map(Value::one_or_many)
    {
        rule.words.extend(["-m", "set"].map(str::to_owned));
        rule.push("--match-set", set)?;
    }
    rule.take("connstate", Some("state"), "--state")?;
    rule.take("dport", None, "--dport")?;
    rule.take("sport", None, "--sport")?;
    rule.take("dports", Some("multiport"), "--dports")?;
    rule.take("sports", Some("multiport"), "--sports")?;
    rule.take("comment", Some("comment"), "--comment")?;
    rule.take("set", None, "--match-set")?;
    // A target's options have to follow it, and those of a match may.
    for key in ["target", "jump", "j"] {
        rule.take(key, None, "--jump")?;
    }
    for (key, value) in std::mem::take(&mut rule.options) {
        let key = key.to_string();
        if key.is_empty()
            || !key
                .bytes()
                .all(|byte| byte.is_ascii_alphanumeric() || byte == b'-')
        {
            bail!("'{key}' is not an option of iptables");
        }
        rule.push(
            &format!("{}{key}", if key.len() == 1 { "-" } else { "--" }),
            &value,
        )?;
    }
    Ok(rule.words)
}

impl RuleWords {
    fn take(&mut self, key: &str, extension: Option<&str>, option: &str) -> Result<()> {
        let Some(value) = self.options.remove(key) else {
            return Ok(());
        };
        if let Some(name) =
            extension.filter(|name| !self.words.windows(2).any(|pair| pair == ["-m", name]))
        {
            self.words.extend(["-m", name].map(str::to_owned));
        }
        self.push(option, &value)
    }

    fn push(&mut self, option: &str, value: &Value) -> Result<()> {
        let items = match value {
            Value::Null | Value::Bool(true) => Vec::new(),
            _ => Vec::<String>::from_value(option, value)?,
        };
        if option == "--comment"
            || ["--log-prefix", "--nflog-prefix", "--ulog-prefix"].contains(&option)
        {
            self.words.extend([option.to_owned(), items.join(",")]);
            return Ok(());
        }
        let positive = Vec::from_iter(items.iter().map(|item| without_negation(item)));
        self.words
            .extend((positive != items).then(|| "!".to_owned()));
        self.words.push(option.to_owned());
        self.words.extend(split_words(&positive.join(","))?);
        Ok(())
    }
}

fn without_negation(text: &str) -> &str {
    let after_word = text
        .strip_prefix("not")
        .filter(|rest| !rest.starts_with(char::is_alphabetic));
    text.strip_prefix('!')
        .or(after_word)
        .map_or(text, str::trim_start)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::map;

    #[test]
    fn text_stays_one_word_and_negations_go_first() {
        let options = map! {
            "log-prefix" => "not ok: ", "jump" => "LOG", "source" => "! 10.0.0.0/8", "proto" => "tcp",
            "dports" => vec!["not 22", "80"], "tcp-flags" => "SYN,RST SYN", "comment" => "a\" -j ACCEPT",
        };
        assert_eq!(
            words(&options).unwrap().join("|"),
            "-p|tcp|-m|multiport|!|--dports|22,80|-m|comment|--comment|a\" -j ACCEPT|--jump|LOG|--log-prefix|not ok: \
             |!|--source|10.0.0.0/8|--tcp-flags|SYN,RST|SYN"
        );
    }
}
