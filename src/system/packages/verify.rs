//! `pkg_verify`: which of a package's files are no longer as it shipped them.

use anyhow::{Result, bail};

use super::Packages;
use crate::data::Value;
use crate::data::arguments::FromValue;

/// The kinds of file, and the letters by which rpm and dpkg mark them.
const KINDS: [(&str, &str); 5] = [
    ("config", "c"),
    ("doc", "d"),
    ("ghost", "g"),
    ("license", "l"),
    ("readme", "r"),
];

/// `True`, or a list with `ignore_types` and `verify_options`.
#[derive(Clone, Debug, Default)]
pub struct Verifying {
    ignored_marks: Vec<&'static str>,
    switches: Vec<String>,
}

impl FromValue for Verifying {
    const TYPE_NAME: &'static str = "flag or list";

    fn from_value(name: &str, value: &Value) -> Result<Self> {
        let mut how = Self::default();
        for (key, value) in value
            .one_or_many()
            .iter()
            .filter_map(Value::as_map)
            .flatten()
        {
            for word in Vec::<String>::from_value(name, value)? {
                let mark = KINDS.iter().find(|(kind, _)| *kind == word);
                match (key.as_str(), mark) {
                    (Some("ignore_types"), Some((_, mark))) => how.ignored_marks.push(mark),
                    // Each of rpm's switches for verifying turns a check off.
                    (Some("verify_options"), _) if word.starts_with("no") => {
                        how.switches.push(word)
                    }
                    _ => bail!("'{name}' has no '{key}: {word}'"),
                }
            }
        }
        Ok(how)
    }
}

impl Packages {
    pub fn altered_files(&self, name: &str, how: &Verifying) -> Result<Vec<String>> {
        if !self.manager.is_package(name) {
            return Ok(Vec::new());
        }
        let listing = self.manager.verify(name, &how.switches)?;
        let altered = listing.lines().filter_map(|line| {
            let (flags, path) = line.split_once(" /")?;
            let mark = flags.split_whitespace().nth(1).unwrap_or_default();
            (!how.ignored_marks.contains(&mark)).then(|| format!("/{path}"))
        });
        Ok(altered.collect())
    }
}
