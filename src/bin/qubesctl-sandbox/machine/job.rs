//! A program to run in a machine, and the step that turns the agent's child into it.

use std::collections::BTreeMap;
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::Command;
use std::{env, fs, io};

use anyhow::{Context, Result};
use nix::sys::signal::SigSet;
use nix::unistd::{Gid, Uid, setgid, setgroups, setsid, setuid};
use serde::{Deserialize, Serialize};

use crate::release::Release;
use crate::{namespaces, qubesdb};

/// The name under which this program takes on a job's identity and becomes it.
pub const NAME: &str = "qrexec-enter";
/// Stands for the qube's `default_user`.
pub const DEFAULT_USER: &str = "DEFAULT";
/// qrexec's exit code for a call that could not be made.
pub const CANNOT_CALL: u8 = 125;

const PATH: &str = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin";
/// What a foreground job inherits from its caller.
const KEPT_VARIABLES: [&str; 6] = ["TERM", "COLORTERM", "COLUMNS", "LINES", "NO_COLOR", "TZ"];
/// Finds a service as qrexec does. Its arguments are the service and the service's argument.
const SERVICE_LOOKUP: &str = r#"for file in "/usr/local/etc/qubes-rpc/$1+$2" "/etc/qubes-rpc/$1+$2" "/usr/local/etc/qubes-rpc/$1" "/etc/qubes-rpc/$1"; do
    [ -x "$file" ] && exec "$file" ${2:+"$2"}
    [ -f "$file" ] && exec /bin/sh "$file" ${2:+"$2"}
done
exit 127"#;

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Job {
    pub user: String,
    pub arguments: Vec<String>,
    pub environment: BTreeMap<String, String>,
    /// The user's home by default.
    pub directory: Option<PathBuf>,
    /// Stays in the agent's process group, and so on dom0's terminal.
    pub foreground: bool,
}

struct Account {
    user: Uid,
    group: Gid,
    other_groups: Vec<Gid>,
    home: String,
    shell: String,
}

impl Job {
    pub fn foreground(user: &str, arguments: Vec<String>) -> Self {
        let environment = KEPT_VARIABLES
            .iter()
            .filter_map(|&name| Some((name.to_owned(), env::var(name).ok()?)));
        Self {
            user: user.to_owned(),
            arguments,
            environment: environment.collect(),
            directory: None,
            foreground: true,
        }
    }

    /// A command line for a login shell, as qrexec runs it.
    pub fn shell(user: &str, command: &str) -> Self {
        let arguments = ["/bin/sh", "-lc", command].map(str::to_owned).to_vec();
        Self {
            user: user.to_owned(),
            arguments,
            ..Self::default()
        }
    }

    /// A call of `SERVICE+ARGUMENT` from the qube `source`. `scripts` replace services by name.
    pub fn service(
        user: &str,
        call: &str,
        source: &str,
        release: Release,
        scripts: &BTreeMap<String, String>,
    ) -> Self {
        let (service, argument) = call.split_once('+').unwrap_or((call, ""));
        let forces_root =
            release == Release::R43 && matches!(service, "qubes.VMRootShell" | "qubes.VMRootExec");
        let user = if forces_root { "root" } else { user };
        let script = scripts.get(service);
        let mut job = Self::shell(
            user,
            script.map_or(SERVICE_LOOKUP, |_| r#"exec /bin/bash -c "$3" "$1" "$2""#),
        );
        job.arguments
            .extend(["qrexec", service, argument].map(str::to_owned));
        job.arguments.extend(script.cloned());
        let variables = [
            ("QREXEC_REMOTE_DOMAIN", source),
            ("QREXEC_SERVICE_FULL_NAME", call),
            ("QREXEC_SERVICE_ARGUMENT", argument),
        ];
        job.environment
            .extend(variables.map(|(name, value)| (name.to_owned(), value.to_owned())));
        job
    }

    /// The process that becomes this job.
    pub fn command(&self) -> Result<Command> {
        let settings = Self {
            arguments: Vec::new(),
            ..self.clone()
        };
        let mut command = super::own_program(NAME);
        command
            .arg(serde_json::to_string(&settings)?)
            .args(&self.arguments);
        Ok(command)
    }
}

pub fn main() -> Result<u8> {
    let mut arguments = env::args().skip(1);
    let job: Job = serde_json::from_str(&arguments.next().context("no job")?)?;
    let program = arguments.next().context("no program")?;
    let name = match job.user.as_str() {
        DEFAULT_USER => qubesdb::read("/default-user").unwrap_or_else(|| "user".to_owned()),
        name => name.to_owned(),
    };
    let Some(account) = Account::find(&name) else {
        eprintln!("qrexec-agent: user {name} does not exist");
        return Ok(CANNOT_CALL);
    };
    SigSet::empty().thread_set_mask()?;
    if !job.foreground {
        setsid()?;
    }
    account
        .assume()
        .with_context(|| format!("cannot become {name}"))?;
    // As at a login, a missing home leaves the program in `/`.
    let _ = env::set_current_dir(job.directory.unwrap_or_else(|| account.home.clone().into()));
    let error = Command::new(&program)
        .args(arguments)
        .envs([
            ("PATH", PATH),
            ("LANG", "C.UTF-8"),
            ("USER", &name),
            ("LOGNAME", &name),
        ])
        .envs([("HOME", &account.home), ("SHELL", &account.shell)])
        .envs(job.environment)
        .exec();
    eprintln!("{program}: {error}");
    Ok(if error.kind() == io::ErrorKind::NotFound {
        127
    } else {
        126
    })
}

impl Account {
    /// Reads the files itself: a static glibc crashes in the NSS modules of another system.
    fn find(name: &str) -> Option<Self> {
        let users = fs::read_to_string("/etc/passwd").ok()?;
        let line = users
            .lines()
            .find(|line| line.split(':').next() == Some(name))?;
        let [_, _, user, group, _, home, shell] = line.split(':').collect::<Vec<_>>()[..] else {
            return None;
        };
        let groups = fs::read_to_string("/etc/group").unwrap_or_default();
        let other_groups =
            groups
                .lines()
                .filter_map(|line| match line.split(':').collect::<Vec<_>>()[..] {
                    [_, _, id, members] if members.split(',').any(|member| member == name) => {
                        id.parse().ok().map(Gid::from_raw)
                    }
                    _ => None,
                });
        Some(Self {
            user: Uid::from_raw(user.parse().ok()?),
            group: Gid::from_raw(group.parse().ok()?),
            other_groups: other_groups.collect(),
            home: home.to_owned(),
            shell: shell.to_owned(),
        })
    }

    fn assume(&self) -> Result<()> {
        if namespaces::is_rootless() {
            // Only one id exists, so another user is that id under another number.
            return if self.user.is_root() {
                Ok(())
            } else {
                namespaces::pose_as(self.user, self.group)
            };
        }
        setgroups(&[&[self.group], self.other_groups.as_slice()].concat())?;
        setgid(self.group)?;
        Ok(setuid(self.user)?)
    }
}
