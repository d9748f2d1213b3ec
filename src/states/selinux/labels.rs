//! The labels of files and ports.

use std::path::Path;

use anyhow::{Context, Result, bail};

use super::change;
use crate::data::Map;
use crate::engine::{Machine, Outcome, StateCall};
use crate::system::process::NotThereYet;
use crate::system::selinux;
use crate::{arguments, map};

/// The letter that `semanage` takes, and the words in its listing.
const FILE_TYPES: [(&str, &str); 8] = [
    ("a", "all files"),
    ("f", "regular file"),
    ("d", "directory"),
    ("c", "character device"),
    ("b", "block device"),
    ("s", "socket"),
    ("l", "symbolic link"),
    ("p", "named pipe"),
];

arguments! {
    pub struct FileRule {
        sel_type: Option<String>,
        filetype: String = "a",
        sel_user: Option<String>,
        sel_level: Option<String>,
    }
}

impl FileRule {
    /// The context that the policy has for `pattern`, and whether it is as this rule says.
    fn find(&self, pattern: &str) -> Result<Option<(String, bool)>> {
        let file_type = FILE_TYPES
            .iter()
            .find(|(letter, _)| *letter == self.filetype);
        let (_, file_type) =
            file_type.context("'filetype' must be one of a, f, d, c, b, s, l and p")?;
        Ok(selinux::file_context(pattern, file_type)?.map(|context| {
            let wanted = [&self.sel_user, &None, &self.sel_type, &self.sel_level];
            let parts = Vec::from_iter(context.splitn(4, ':'));
            let agrees = |(at, wanted): (usize, &Option<String>)| {
                wanted.as_deref().is_none_or(|wanted| {
                    parts.get(at) == Some(&wanted)
                        || (at == 2 && wanted.eq_ignore_ascii_case(&context))
                })
            };
            let is_same = wanted.into_iter().enumerate().all(agrees);
            (context, is_same)
        }))
    }
}

pub fn file_rule_present(machine: &Machine, call: &StateCall, rule: FileRule) -> Result<Outcome> {
    let (pattern, label) = (
        &call.name,
        rule.sel_type.as_ref().context("'sel_type' is required")?,
    );
    let subject = format!("The SELinux rule for \"{pattern}\"");
    let (action, old) = match rule.find(pattern)? {
        Some((_, true)) => return Ok(Outcome::unchanged(format!("{subject} is already present"))),
        Some((context, false)) => (
            "--modify",
            map! { pattern => map! { "context" => context } },
        ),
        None => ("--add", Map::new()),
    };
    let mut words = vec![
        "semanage",
        "fcontext",
        action,
        "--ftype",
        &rule.filetype,
        "--type",
        label,
    ];
    for (option, value) in [("--seuser", &rule.sel_user), ("--range", &rule.sel_level)] {
        words.extend(value.iter().flat_map(|value| [option, value]));
    }
    words.extend(["--", pattern]);
    let changes = map! { "old" => old, "new" => map! { pattern => map! { "sel_type" => label } } };
    change(
        machine,
        &words,
        (&subject, &format!("set to {label}")),
        changes,
    )
}

pub fn file_rule_absent(machine: &Machine, call: &StateCall, rule: FileRule) -> Result<Outcome> {
    let pattern = &call.name;
    let subject = format!("The SELinux rule for \"{pattern}\"");
    let Some((context, true)) = rule.find(pattern)? else {
        return Ok(Outcome::unchanged(format!("{subject} is already absent")));
    };
    let changes =
        map! { "old" => map! { pattern => map! { "context" => context } }, "new" => Map::new() };
    change(
        machine,
        &[
            "semanage",
            "fcontext",
            "--delete",
            "--ftype",
            &rule.filetype,
            "--",
            pattern,
        ],
        (&subject, "removed"),
        changes,
    )
}

arguments! {
    pub struct Relabelling {
        recursive: bool = false,
    }
}

pub fn applied(
    machine: &Machine,
    call: &StateCall,
    Relabelling { recursive }: Relabelling,
) -> Result<Outcome> {
    let (path, permit) = (&call.name, machine.permit());
    if !Path::new(path).exists() {
        bail!(NotThereYet(format!("There is nothing at {path}")));
    }
    let relabelled = selinux::relabel(permit, path, recursive)?.into_iter();
    let changes = Map::from_iter(
        relabelled.map(|[file, old, new]| (file, map! { "old" => old, "new" => new })),
    );
    Ok(match permit {
        None if changes.is_empty() && call.follows_changes => Outcome::unknown(format!(
            "The labels of {path} agree with today's policy, which an earlier state may change"
        )),
        _ if changes.is_empty() => {
            Outcome::unchanged(format!("The labels of {path} agree with the policy"))
        }
        None => Outcome::would_change(format!("{path} would be relabelled"), changes),
        Some(_) => Outcome::changed(format!("{path} was relabelled"), changes),
    })
}

arguments! {
    pub struct PortRule {
        sel_type: Option<String>,
        protocol: Option<String>,
        port: Option<String>,
        sel_range: Option<String>,
    }
}

impl PortRule {
    /// From the arguments, or else from a name such as `tcp/8080`.
    fn port<'a>(&'a self, name: &'a str) -> Result<(&'a str, &'a str)> {
        let given = self
            .protocol
            .as_deref()
            .zip(self.port.as_deref())
            .or(name.split_once('/'));
        let is_port = |port: &str| {
            port.splitn(2, '-')
                .all(|number| number.parse::<u16>().is_ok())
        };
        given
            .filter(|(_, port)| is_port(port))
            .context("Give 'protocol' and 'port', or a name such as tcp/8080")
    }
}

pub fn port_rule_present(machine: &Machine, call: &StateCall, rule: PortRule) -> Result<Outcome> {
    let ((protocol, port), label) = (
        rule.port(&call.name)?,
        rule.sel_type.as_ref().context("'sel_type' is required")?,
    );
    let (subject, old) = (
        format!("The SELinux rule for {protocol}/{port}"),
        selinux::port_types(protocol, port)?,
    );
    if old.contains(label) {
        return Ok(Outcome::unchanged(format!("{subject} is already present")));
    }
    let action = if old.is_empty() { "--add" } else { "--modify" };
    let mut words = vec![
        "semanage", "port", action, "--type", label, "--proto", protocol,
    ];
    words.extend(rule.sel_range.iter().flat_map(|range| ["--range", range]));
    words.push(port);
    change(
        machine,
        &words,
        (&subject, &format!("set to {label}")),
        map! { "old" => old.first(), "new" => label },
    )
}

pub fn port_rule_absent(machine: &Machine, call: &StateCall, rule: PortRule) -> Result<Outcome> {
    let (protocol, port) = rule.port(&call.name)?;
    let (subject, labels) = (
        format!("The SELinux rule for {protocol}/{port}"),
        selinux::port_types(protocol, port)?,
    );
    let Some(old) = labels
        .iter()
        .find(|label| rule.sel_type.as_ref().is_none_or(|only| only == *label))
    else {
        return Ok(Outcome::unchanged(format!("{subject} is already absent")));
    };
    let changes = map! { "old" => old, "new" => None::<&str> };
    change(
        machine,
        &["semanage", "port", "--delete", "--proto", protocol, port],
        (&subject, "removed"),
        changes,
    )
}
