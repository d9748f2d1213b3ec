//! `qvm-firewall`.

use anyhow::{Context, Result, bail, ensure};
use clap::{Parser, Subcommand};

use super::admin::{call, lines};
use crate::qubesd::firewall::normalise;

#[derive(Parser)]
struct Firewall {
    /// List the rules as words of the form KEY=VALUE
    #[arg(long, global = true)]
    raw: bool,
    qube: String,
    #[command(subcommand)]
    command: Option<Command>,
}

#[derive(Subcommand)]
enum Command {
    Add {
        /// The number of a rule; the end by default
        #[arg(long)]
        before: Option<usize>,
        #[arg(required = true)]
        rule: Vec<String>,
    },
    Del {
        #[arg(long)]
        rule_no: Option<usize>,
        #[arg(required_unless_present = "rule_no")]
        rule: Vec<String>,
    },
    List,
    /// Accept everything
    Reset,
}

/// A word is `KEY=VALUE`, or the value of the first usual key that has none yet.
fn parse_rule(words: &[String]) -> Result<String> {
    let mut open = vec!["action", "dsthost", "proto", "dstports", "icmptype"];
    let mut options = Vec::new();
    for word in words {
        let (key, value) = match word.split_once('=') {
            Some(("dst4" | "dst6", value)) => ("dsthost", value),
            Some(option) => option,
            None => (*open.first().context("too many words")?, word.as_str()),
        };
        let is_icmp = (key, value) == ("proto", "icmp");
        open.retain(|other| *other != key && !(is_icmp && *other == "dstports"));
        options.push(match (key, value.strip_prefix('+')) {
            ("expire", Some(delay)) => {
                format!(
                    "expire={}",
                    jiff::Timestamp::now().as_second() + delay.parse::<i64>()?
                )
            }
            _ => format!("{key}={value}"),
        });
    }
    // A comment runs to the end of the rule.
    options.sort_by_key(|option| option.starts_with("comment="));
    normalise(&options.join(" ")).with_context(|| format!("invalid rule: {}", words.join(" ")))
}

/// qubesd puts the destination before `proto`, and `qvm-firewall` after it.
fn as_listed(rule: &str) -> String {
    let mut words: Vec<_> = rule.split(' ').collect();
    if let [_action, destination, proto, ..] = &mut words[..]
        && destination.starts_with("dst")
        && proto.starts_with("proto=")
    {
        std::mem::swap(destination, proto);
    }
    words.join(" ")
}

pub fn main() -> Result<u8> {
    let Firewall { raw, qube, command } = Firewall::parse();
    let mut rules = lines("vm.firewall.Get", "", &qube)?;
    match command.unwrap_or(Command::List) {
        Command::Add { before, rule } => {
            let end = rules.len();
            rules.insert(before.map_or(end, |at| at.min(end)), parse_rule(&rule)?);
        }
        Command::Del {
            rule_no: Some(number),
            ..
        } => {
            ensure!(number < rules.len(), "there is no rule {number}");
            rules.remove(number);
        }
        Command::Del { rule, .. } => {
            let rule = parse_rule(&rule)?;
            let number = rules.iter().position(|other| *other == rule);
            rules.remove(number.with_context(|| format!("there is no rule '{rule}'"))?);
        }
        Command::Reset => rules = vec!["action=accept".to_owned()],
        Command::List if raw => {
            rules
                .iter()
                .for_each(|rule| println!("{}", as_listed(rule)));
            return Ok(0);
        }
        Command::List => bail!("this stand-in lists rules only with --raw"),
    }
    let payload: String = rules.into_iter().map(|rule| rule + "\n").collect();
    call("vm.firewall.Set", "", &qube, &payload)?;
    Ok(0)
}
