//! From the words of a command line to its flags, and back.

use std::path::PathBuf;

use clap::error::{ContextKind, ErrorKind};
use clap::parser::ValueSource;
use clap::{CommandFactory, FromArgMatches};

use super::{DOM0_ONLY, Flags};
use crate::cli::commands::{self, Subcommand};
use crate::cli::{abbreviations, console};
use crate::qubes::DOM0;

/// Why there is no command to run.
pub enum Usage {
    /// Help, or a usage error, has been printed; this is the exit code.
    Shown(u8),
    Failed(anyhow::Error),
}

impl Flags {
    pub fn read(words: &[String]) -> Result<Self, Usage> {
        let is_dom0_only = words.first().is_some_and(|word| word == DOM0_ONLY);
        let expanded = expanded(words);
        let mut flags = Self::parse_words(&expanded).map_err(|error| {
            let _ = error.print();
            let was_salt_calls = !is_dom0_only && follows_function(&error, &expanded);
            Usage::Shown(if was_salt_calls {
                1
            } else {
                error.exit_code() as u8
            })
        })?;
        if flags.dom0_only && !is_dom0_only {
            console::complain("--dom0-only must be the first argument");
            return Err(Usage::Shown(2));
        }
        let shortcuts = [
            (flags.salt.grains, "grains.items"),
            (flags.salt.doc, "sys.doc"),
            (flags.salt.versions_report, "test.versions_report"),
        ];
        if let Some((_, function)) = shortcuts.into_iter().find(|(is_given, _)| *is_given) {
            flags.command.insert(0, function.to_owned());
        }
        if flags.command.is_empty() && !flags.qubes.retry_failed {
            if flags.run.skip_dom0 && flags.selection().is_empty() {
                return Err(Usage::Shown(0));
            }
            console::print_error(&Self::documented().render_help().to_string());
            return Err(Usage::Shown(1));
        }
        flags.spare_dom0();
        flags.words = words.to_vec();
        Ok(flags)
    }

    /// For a command line from the history.
    pub fn parse_quietly(words: &[String]) -> Option<Self> {
        Self::parse_words(&expanded(words)).ok()
    }

    fn parse_words(words: &[String]) -> Result<Self, clap::Error> {
        let line = || std::iter::once("qubesctl").chain(words.iter().map(String::as_str));
        // Options may stand before the command, so only its own parser can tell where it is.
        let is_chosen = |command: &&Subcommand| {
            let lenient = command.add_flags(Self::parser()).ignore_errors(true);
            let matches = lenient.disable_help_flag(true).try_get_matches_from(line());
            matches.is_ok_and(|matches| {
                (matches.get_one::<String>("command")).is_some_and(|word| word == command.name())
            })
        };
        let chosen = (words.iter().filter_map(|word| Subcommand::named(word))).find(is_chosen);
        let parser = chosen.map_or_else(Self::parser, |command| command.add_flags(Self::parser()));
        let matches = parser.try_get_matches_from(line()).map_err(|error| {
            if error.kind() == ErrorKind::DisplayHelp && chosen.is_none() {
                let everything = Self::documented().try_get_matches_from(line());
                everything.err().unwrap_or(error)
            } else {
                error
            }
        })?;
        let mut flags = Self::from_arg_matches(&matches)?;
        flags.run.skip_dom0 |= flags.qubes.exclude.iter().any(|name| name == DOM0);
        Ok(Self { matches, ..flags })
    }

    /// The flags that every command takes.
    fn parser() -> clap::Command {
        let parser = Self::command();
        // One by one: for a conflict with a group, clap's message would list all its members.
        let for_qubes: Vec<_> = (parser.get_groups())
            .filter(|group| ["QubeChoice", "RunFlags"].contains(&group.get_id().as_str()))
            .flat_map(|group| group.get_args().cloned())
            .filter(|flag| flag != "no_record")
            .collect();
        parser.mut_args(|flag| match flag.get_id().as_str() {
            "dom0_only" => flag.conflicts_with_all(&for_qubes),
            _ => flag,
        })
    }

    /// With the flags of every command, for `--help`, the man page and the completions.
    pub fn documented() -> clap::Command {
        (commands::ALL.iter()).fold(Self::parser(), |parser, command| command.add_flags(parser))
    }

    /// Each option that was given, as one word in its long form, with paths made absolute.
    pub fn given_options(&self) -> Vec<String> {
        const AS_COMMAND: [&str; 4] = ["doc", "grains", "retry-failed", "versions-report"];
        let mut words = Vec::new();
        for flag in Self::documented().get_arguments() {
            let id = flag.get_id().as_str();
            let is_given = self.matches.ids().any(|known| known == id)
                && self.matches.value_source(id) == Some(ValueSource::CommandLine);
            let Some(name) =
                (flag.get_long()).filter(|name| is_given && !AS_COMMAND.contains(name))
            else {
                continue;
            };
            if !flag.get_action().takes_values() {
                words.push(format!("--{name}"));
                continue;
            }
            let is_path = self.matches.try_get_many::<PathBuf>(id).is_ok();
            for value in self.matches.get_raw(id).into_iter().flatten() {
                let absolute = std::path::absolute(value)
                    .ok()
                    .filter(|_| is_path && value != "-");
                words.push(format!(
                    "--{name}={}",
                    absolute.unwrap_or(value.into()).display()
                ));
            }
        }
        words
    }
}

/// `salt-call` has other options than the original, and so other abbreviations.
fn expanded(words: &[String]) -> Vec<String> {
    match words.first() {
        Some(first) if first == DOM0_ONLY => words.to_vec(),
        _ => abbreviations::expand(words),
    }
}

/// The original gave everything after the function to `salt-call`, so an unknown option there
/// was dom0's failure (exit 1) and not a usage error (exit 2).
fn follows_function(error: &clap::Error, words: &[String]) -> bool {
    let unknown = error
        .get(ContextKind::InvalidArg)
        .filter(|_| error.kind() == ErrorKind::UnknownArgument);
    let place = unknown.and_then(|option| {
        words
            .iter()
            .position(|word| word.starts_with(&option.to_string()))
    });
    place.is_some_and(|place| {
        Flags::parse_words(&words[..place]).is_ok_and(|before| !before.command.is_empty())
    })
}
