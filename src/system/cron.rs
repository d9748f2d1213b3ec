//! A user's crontab, in the layout that Salt keeps it in.

use anyhow::{Result, bail};

use super::process::Program;
use super::{Permit, Purpose, accounts};
use crate::data::{Map, Value};
use crate::map;

pub const TIME_FIELDS: [&str; 5] = ["minute", "hour", "daymonth", "month", "dayweek"];
const MARKER: &str = "# Lines below here are managed by Salt, do not edit";
const IDENTIFIER: &str = "SALT_CRON_IDENTIFIER:";
const DISABLED: &str = "#DISABLED#";

#[derive(Clone, Debug, PartialEq)]
pub struct CronJob {
    /// The five time fields, or one word such as `@reboot`.
    pub schedule: Vec<String>,
    pub command: String,
    pub identifier: Option<String>,
    pub comment: String,
    pub disabled: bool,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Crontab {
    /// The user's own lines, above the marker.
    own: Vec<String>,
    pub variables: Vec<(String, String)>,
    pub jobs: Vec<CronJob>,
    /// Lines below the marker that belong to no job. Salt would drop them.
    stray: Vec<String>,
}

fn crontab(user: &str) -> Program {
    Program::new("crontab")
        .env("LC_ALL", "C")
        .args(["-u", user])
}

pub fn raw(user: &str) -> Result<String> {
    let listed = crontab(user).arg("-l").run(Purpose::Look)?;
    // A user who does not exist has no jobs; in a dry run, an earlier state may be about to add one.
    let has_none = listed.stderr.contains("no crontab for") || accounts::user(user)?.is_none();
    if listed.retcode != 0 && !has_none {
        bail!(
            "cannot read the crontab of {user}: {}",
            listed.stderr.trim()
        );
    }
    Ok(listed.stdout)
}

pub fn install_raw(permit: Permit, user: &str, text: &str) -> Result<()> {
    crontab(user).arg("-").stdin(text).output(permit).map(drop)
}

impl Crontab {
    pub fn read(user: &str) -> Result<Self> {
        raw(user).map(|text| Self::parse(&text))
    }

    pub fn install(&self, permit: Permit, user: &str) -> Result<()> {
        let text = self.render();
        if text.contains(char::REPLACEMENT_CHARACTER) {
            bail!("the crontab of {user} is not UTF-8, and rewriting it would damage it");
        }
        install_raw(permit, user, &text)
    }

    fn parse(text: &str) -> Self {
        let mut lines = text.lines();
        let own = lines
            .by_ref()
            .take_while(|line| *line != MARKER)
            .map(str::to_owned)
            .collect();
        let mut crontab = Self {
            own,
            ..Self::default()
        };
        let mut comments = Vec::new();
        for line in lines.filter(|line| !line.trim().is_empty()) {
            if let Some((name, value)) = line
                .split_once('=')
                .filter(|(name, _)| is_variable(name.trim()))
            {
                crontab
                    .variables
                    .push((name.trim().to_owned(), value.trim_start().to_owned()));
            } else if let Some(job) = CronJob::parse(line, &comments) {
                crontab.jobs.push(job);
                comments.clear();
            } else if line.starts_with('#') {
                comments.push(line);
            } else {
                crontab.stray.push(line.to_owned());
            }
        }
        crontab
            .stray
            .extend(comments.into_iter().map(str::to_owned));
        crontab
    }

    fn render(&self) -> String {
        let mut lines = self.own.clone();
        lines.push(MARKER.to_owned());
        lines.extend(
            self.variables
                .iter()
                .map(|(name, value)| format!("{name}={value}")),
        );
        let mut jobs = Vec::from_iter(&self.jobs);
        jobs.sort_by_key(|job| job.schedule.len() != TIME_FIELDS.len());
        for job in jobs {
            let identifier = job
                .identifier
                .as_ref()
                .map(|identifier| format!("{IDENTIFIER}{identifier}"))
                .unwrap_or_default();
            lines.extend(
                format!("{} {identifier}", job.comment)
                    .trim()
                    .lines()
                    .map(|line| format!("# {line}")),
            );
            lines.push(format!(
                "{}{} {}",
                if job.disabled { DISABLED } else { "" },
                job.schedule.join(" "),
                job.command
            ));
        }
        lines.extend(self.stray.iter().cloned());
        lines.join("\n") + "\n"
    }

    /// The job with this identifier, or else one that has none and runs this command.
    pub fn position(&self, identifier: Option<&str>, command: &str) -> Option<usize> {
        let identified = self
            .jobs
            .iter()
            .position(|job| identifier.is_some() && job.identifier.as_deref() == identifier);
        identified.or_else(|| {
            self.jobs
                .iter()
                .position(|job| job.identifier.is_none() && job.command == command)
        })
    }
}

pub fn is_variable(name: &str) -> bool {
    !name.is_empty()
        && name
            .bytes()
            .all(|byte| byte.is_ascii_alphanumeric() || byte == b'_')
}

impl CronJob {
    fn parse(line: &str, comments: &[&str]) -> Option<Self> {
        let mut rest = line.strip_prefix(DISABLED).unwrap_or(line).trim_start();
        if rest.starts_with('#') {
            return None;
        }
        let mut schedule = Vec::new();
        for _ in 0..if rest.starts_with('@') {
            1
        } else {
            TIME_FIELDS.len()
        } {
            let (field, after) = rest.split_once([' ', '\t'])?;
            schedule.push(field.to_owned());
            rest = after.trim_start();
        }
        let comments = Vec::from_iter(
            comments
                .iter()
                .map(|line| line.trim_start_matches('#').trim_start()),
        )
        .join("\n");
        let (comment, identifier) = match comments.split_once(IDENTIFIER) {
            Some((comment, identifier)) => (comment, identifier.lines().next()),
            None => (comments.as_str(), None),
        };
        Some(Self {
            schedule,
            command: rest.to_owned(),
            identifier: identifier.map(str::to_owned),
            comment: comment.trim().to_owned(),
            disabled: line.starts_with(DISABLED),
        })
    }
}

/// As `cron.list_tab` gives it.
pub fn describe(user: &str) -> Result<Value> {
    let crontab = Crontab::read(user)?;
    let jobs = |fields: &[&str]| {
        Value::from_iter(crontab.jobs.iter().filter(|job| job.schedule.len() == fields.len()).map(|job| {
            let mut entry = Map::from_iter(fields.iter().copied().zip(&job.schedule));
            let comment = (!job.comment.is_empty() || job.identifier.is_some()).then_some(&job.comment);
            entry.extend(map! { "identifier" => job.identifier.as_ref(), "cmd" => &job.command, "comment" => comment, "commented" => job.disabled });
            entry
        }))
    };
    let variables = Value::from_iter(
        crontab
            .variables
            .iter()
            .map(|(name, value)| map! { "name" => name, "value" => value }),
    );
    Ok(map! { "pre" => crontab.own.clone(), "crons" => jobs(&TIME_FIELDS), "special" => jobs(&["spec"]), "env" => variables }.into())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_line_survives() {
        let text = format!(
            "# mine\n0 0 * * * own\n{MARKER}\nA=b c\n# two\n# lines {IDENTIFIER}id\n{DISABLED}1 2 * * * X=1  run\n@reboot go\nnonsense\n# last\n"
        );
        let crontab = Crontab::parse(&text);
        assert_eq!(crontab.position(Some("id"), "other"), Some(0));
        assert_eq!(crontab.position(Some("new"), "go"), Some(1));
        assert_eq!(crontab.render(), text);
    }
}
