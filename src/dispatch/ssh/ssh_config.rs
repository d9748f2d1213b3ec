//! The roster `sshconfig`: each `Host` of an ssh configuration file that is no pattern.
//!
//! `ssh` reads the file too, and finds the address, port and key there by itself. Only the user is
//! needed here, since a host that names none is logged in to as root.

use std::fs;
use std::path::Path;

use anyhow::{Context, Result};

use super::client::from_home;
use crate::data::{Map, text};
use crate::map;
use crate::system::glob;
use crate::tree::Config;

pub const USUAL_FILE: &str = "~/.ssh/config";

pub fn path(config: &Config) -> String {
    from_home(
        &config
            .text("ssh_config_file")
            .unwrap_or(USUAL_FILE.to_owned()),
    )
}

pub fn hosts(path: &Path) -> Result<Map> {
    let bytes = fs::read(path).with_context(|| format!("cannot read {}", path.display()))?;
    let text = text::decode(&bytes).with_context(|| path.display().to_string())?;
    // The patterns of each section, and its user. What precedes the first is for every host.
    let mut sections = vec![(vec!["*".to_owned()], None)];
    for line in text.lines().map(str::trim) {
        let (keyword, rest) = line.split_once([' ', '\t', '=']).unwrap_or((line, ""));
        let words = shlex::split(rest.trim_start_matches([' ', '\t', '='])).unwrap_or_default();
        match (keyword.to_lowercase().as_str(), sections.last_mut()) {
            ("host", _) => sections.push((words, None)),
            ("match", _) => sections.push((Vec::new(), None)),
            ("user", Some((_, user @ None))) => *user = words.into_iter().next(),
            _ => {}
        }
    }
    let mut hosts = Map::new();
    let names = sections.iter().flat_map(|(patterns, _)| patterns);
    for name in names.filter(|name| !name.contains(['*', '?', '!'])) {
        let mut applying = sections
            .iter()
            .filter(|(patterns, _)| applies(patterns, name));
        let mut fields = map! { "host" => name };
        fields.extend(applying.find_map(|(_, user)| Some(("user", user.clone()?))));
        hosts.insert(name, fields);
    }
    Ok(hosts)
}

fn applies(patterns: &[String], name: &str) -> bool {
    let is_excluded = |pattern: &String| {
        (pattern.strip_prefix('!')).is_some_and(|pattern| glob::matches(pattern, name))
    };
    patterns.iter().any(|pattern| glob::matches(pattern, name)) && !patterns.iter().any(is_excluded)
}
