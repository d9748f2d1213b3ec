//! debconf's answers to the questions of Debian's packages.

use anyhow::{Context, Result, ensure};

use super::process::Program;
use super::{Permit, config_file};

const DATABASES: [&str; 2] = [
    "/var/cache/debconf/config.dat",
    "/var/cache/debconf/passwords.dat",
];

#[derive(Clone, Debug, PartialEq)]
pub struct DebconfAnswer {
    pub package: String,
    pub question: String,
    /// `boolean`, `select`, `password` and so on; or `seen`, which sets that flag.
    pub kind: String,
    pub value: String,
}

impl DebconfAnswer {
    /// What may be shown of it.
    pub fn shown(&self) -> &str {
        match self.kind.as_str() {
            "password" => "(password hidden)",
            _ => &self.value,
        }
    }

    fn line(&self) -> Result<String> {
        for word in [&self.package, &self.question, &self.kind] {
            let is_word =
                !word.is_empty() && !word.starts_with('#') && !word.contains(char::is_whitespace);
            ensure!(is_word, "{word:?} is not a name that debconf takes");
        }
        // The message must not quote a password.
        let is_one_line =
            config_file::one_line("", &self.value).is_ok() && !self.value.ends_with('\\');
        ensure!(
            is_one_line,
            "the answer to {} must be a single line",
            self.question
        );
        Ok(format!(
            "{} {} {} {}\n",
            self.package, self.question, self.kind, self.value
        ))
    }
}

/// The format of `debconf-set-selections`: `PACKAGE QUESTION TYPE VALUE`.
pub fn parse(text: &str) -> Result<Vec<DebconfAnswer>> {
    let text =
        crate::data::text::unix_newlines(text.trim_start_matches('\u{feff}')).replace("\\\n", " ");
    let lines = text.lines().map(str::trim).zip(1..);
    let lines = lines.filter(|(line, _)| !line.is_empty() && !line.starts_with('#'));
    let read = |(mut rest, number): (&str, usize)| {
        let mut word = || {
            let (word, after) = rest.split_once(char::is_whitespace).unwrap_or((rest, ""));
            rest = after.trim_start();
            let word = Some(word.to_owned()).filter(|word| !word.is_empty());
            word.with_context(|| format!("line {number} is not PACKAGE QUESTION TYPE VALUE"))
        };
        let (package, question, kind) = (word()?, word()?, word()?);
        Ok(DebconfAnswer {
            package,
            question,
            kind,
            value: rest.to_owned(),
        })
    };
    lines.map(read).collect()
}

/// Read directly: `debconf-get-selections` is not in a template, and the other tools write.
fn current() -> Result<Vec<DebconfRecord>> {
    let mut text = String::new();
    for database in DATABASES {
        text += &String::from_utf8_lossy(&config_file::read_bytes(database.as_ref())?);
        text += "\n\n";
    }
    let record = |block: &str| {
        let field = |name| {
            block
                .lines()
                .find_map(|line| line.strip_prefix(name))
                .map(str::trim)
        };
        Some(DebconfRecord {
            question: field("Name:")?.to_owned(),
            value: field("Value:").map(str::to_owned),
            is_seen: field("Flags:").is_some_and(|flags| flags.contains("seen")),
        })
    };
    Ok(text.split("\n\n").filter_map(record).collect())
}

struct DebconfRecord {
    question: String,
    value: Option<String>,
    is_seen: bool,
}

/// Those of `wanted` that debconf does not have.
pub fn differing(wanted: &[DebconfAnswer]) -> Result<Vec<DebconfAnswer>> {
    let current = current()?;
    let mut differing = Vec::new();
    for answer in wanted {
        answer.line()?;
        let mut records = current
            .iter()
            .filter(|record| record.question == answer.question);
        if !records.any(|record| match answer.kind.as_str() {
            "seen" => record.is_seen == (answer.value == "true"),
            _ => record.value.as_deref() == Some(answer.value.trim()),
        }) {
            differing.push(answer.clone());
        }
    }
    Ok(differing)
}

/// Through standard input, so that no password is on a command line or in a file.
pub fn set(permit: Permit, answers: &[DebconfAnswer]) -> Result<()> {
    let lines: Result<String> = answers.iter().map(DebconfAnswer::line).collect();
    let finished = Program::new("debconf-set-selections")
        .stdin(lines?)
        .run(permit)?;
    // It only warns of a type that it does not know, and skips the line.
    let said = finished.stderr.trim();
    ensure!(
        finished.retcode == 0 && !said.contains("warning: Unknown type"),
        "debconf-set-selections failed: {said}"
    );
    Ok(())
}
