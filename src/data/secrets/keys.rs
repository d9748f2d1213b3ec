//! What a pillar key says about its value.

use crate::data::Value;

const SECRET_KEY_PARTS: [&str; 6] = ["pass", "secret", "token", "key", "credential", "private"];
const SECRET_KEYS: [&str; 6] = ["pin", "psk", "pw", "pwd", "auth", "seed"];

/// The last word of a key, in the singular, whose values are needed to make sense of a message.
const NAMING_KEYS: [&str; 21] = [
    "dir", "dispvm", "group", "home", "label", "name", "netvm", "package", "path", "pkg", "qube",
    "release", "service", "sls", "state", "tag", "target", "template", "user", "version", "vm",
];

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Secrecy {
    /// It is short, or its key says that it is a name. The owner's terminal may show it.
    Unlikely,
    Possible,
    /// Its key says so, or it was encrypted.
    Certain,
}

pub fn secrecy_under(key: &str, outer: Secrecy) -> Secrecy {
    let key = key.to_lowercase();
    let last_word = key.rsplit(['_', '-', '.']).next().unwrap_or_default();
    let is_naming = |word| NAMING_KEYS.contains(&word);
    let names_a_thing = is_naming(last_word) || last_word.strip_suffix('s').is_some_and(is_naming);
    let is_secret = |word: &str| {
        SECRET_KEY_PARTS.iter().any(|part| word.contains(part)) || SECRET_KEYS.contains(&word)
    };
    // `key_path` is where a key is, but `password_user` is that user's password.
    let is_about_a_secret = key.split(['_', '-', '.']).any(is_secret);
    let is_a_place = ["dir", "name", "path"].contains(&last_word);
    match outer {
        Secrecy::Certain => outer,
        _ if is_about_a_secret && !is_a_place => Secrecy::Certain,
        _ if names_a_thing => Secrecy::Unlikely,
        _ => Secrecy::Possible,
    }
}

/// What qubesd says of a qube, other than its `vm-config.*`. No author put that there.
pub fn is_fact_of_qubes(path: &str) -> bool {
    path.strip_prefix("pillar:qubes:").is_some_and(|fact| {
        ["type", "template", "netvm", "tags"].contains(&fact)
            || fact.starts_with("features:service.")
    })
}

/// What `pillar_opts` adds.
pub fn is_configuration(path: &str, value: &Value) -> bool {
    path == "pillar:master" && value.get("saltversion").is_some()
}
