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

/// Scripts abbreviate these too: `--c` stays `--config-dir`, whatever options come later.
const EARLY_OPTIONS: [&str; 28] = [
    "--based-on",
    "--config-dir",
    "--direct",
    "--doc",
    "--dom0-only",
    "--events",
    "--exclude",
    "--file-root",
    "--fix",
    "--grains",
    "--id",
    "--local",
    "--log-level",
    "--no-color",
    "--no-record",
    "--out",
    "--out-file",
    "--out-indent",
    "--output",
    "--output-diff",
    "--pillar-root",
    "--retcode-passthrough",
    "--retry-failed",
    "--rollback",
    "--state-output",
    "--state-verbose",
    "--tags",
    "--timeout",
];

/// Writes out each prefix of exactly one original option, or else of exactly one early option.
/// clap judges the rest.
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
    let only_one_of = |options: &[&'static str]| {
        let mut candidates =
            (options.iter()).filter(|option| name.len() > 2 && option.starts_with(name));
        candidates
            .next()
            .filter(|_| candidates.next().is_none())
            .copied()
    };
    let all = [&ORIGINAL_OPTIONS[..], &EARLY_OPTIONS].concat();
    match only_one_of(&ORIGINAL_OPTIONS).or_else(|| only_one_of(&all)) {
        Some(option) => format!("{option}{value}"),
        None => word.to_owned(),
    }
}
