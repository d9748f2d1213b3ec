//! Keeps the meaning of every abbreviation that the original accepts.
//!
//! `--ta` has always been `--targets`, and must stay so although `--tags` now exists.

const ORIGINAL_OPTIONS: [&str; 12] = [
    "--all",
    "--app",
    "--force-color",
    "--help",
    "--max-concurrency",
    "--show-output",
    "--skip-dom0",
    "--skip-top-check",
    "--standalones",
    "--sync-extmods",
    "--targets",
    "--templates",
];

/// Writes out each prefix of exactly one original option. clap judges the rest.
pub fn expand(words: &[String]) -> Vec<String> {
    let options_end = words
        .iter()
        .position(|word| word == "--")
        .unwrap_or(words.len());
    let (options, literal) = words.split_at(options_end);
    options
        .iter()
        .map(|word| expand_one(word))
        .chain(literal.iter().cloned())
        .collect()
}

fn expand_one(word: &str) -> String {
    let (name, value) = word.split_at(word.find('=').unwrap_or(word.len()));
    let mut candidates = ORIGINAL_OPTIONS
        .iter()
        .filter(|option| name.len() > 2 && option.starts_with(name));
    match (candidates.next(), candidates.next()) {
        (Some(option), None) => format!("{option}{value}"),
        _ => word.to_owned(),
    }
}
