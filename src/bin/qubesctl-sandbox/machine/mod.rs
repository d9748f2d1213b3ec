//! A running dom0 or qube: a set of namespaces around a root of its own, and an agent that
//! starts programs in it.

pub mod agent;
pub mod boot;
pub mod cgroup;
pub mod job;
mod mounts;
mod systemd;
pub mod wire;

use std::collections::BTreeMap;
use std::io::{BufRead, BufReader};
use std::os::unix::net::UnixStream;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::atomic::{AtomicU32, Ordering};
use std::sync::mpsc;
use std::{fs, thread};

use anyhow::{Context, Result, bail};
use nix::errno::Errno;
use nix::sched::{CloneFlags, unshare};
use nix::sys::signal::{Signal, kill};
use nix::sys::wait::{Id, WaitPidFlag, waitid, waitpid};
use nix::unistd::Pid;
use serde::{Deserialize, Serialize};

use crate::layers::Stack;
use crate::paths;
use cgroup::Cgroup;
use wire::Request;

const AGENT_SOCKET: &str = "agent.sock";
const READY: &str = "ready";

/// Everything that the first process of a machine needs to set it up.
#[derive(Default, Serialize, Deserialize)]
pub struct Plan {
    pub name: String,
    pub root: Disk,
    /// dom0 has none.
    pub private: Option<Disk>,
    pub shares: Vec<Share>,
    pub qubesdb: BTreeMap<String, String>,
    pub noexec: Vec<PathBuf>,
    pub full: BTreeMap<PathBuf, u64>,
    pub systemd: bool,
}

#[derive(Default, Serialize, Deserialize)]
pub struct Disk {
    pub stack: Stack,
    /// Where changes go. Without it they end with the machine.
    pub changes: Option<PathBuf>,
}

/// A file or directory from outside that shows in the machine.
#[derive(Serialize, Deserialize)]
pub struct Share {
    pub source: PathBuf,
    pub target: PathBuf,
    pub access: Access,
}

#[derive(Serialize, Deserialize)]
pub enum Access {
    ReadOnly,
    Writable,
    /// Writable, but the changes go to this directory.
    ChangesIn(PathBuf),
}

/// What a first process reads from its standard input.
#[derive(Serialize, Deserialize)]
struct Orders {
    plan: Plan,
    scratch: PathBuf,
    cgroup: Option<PathBuf>,
}

/// Dropping it ends every process in the machine.
pub struct Machine {
    init: Pid,
    scratch: PathBuf,
    cgroup: Option<Cgroup>,
}

impl Share {
    pub fn new(source: impl Into<PathBuf>, target: impl Into<PathBuf>, access: Access) -> Self {
        Self {
            source: source.into(),
            target: target.into(),
            access,
        }
    }
}

impl Plan {
    fn is_dom0(&self) -> bool {
        self.private.is_none()
    }
}

impl Machine {
    /// Returns once the agent takes requests.
    pub fn boot(plan: Plan) -> Result<Self> {
        static BOOTS: AtomicU32 = AtomicU32::new(0);
        let number = BOOTS.fetch_add(1, Ordering::Relaxed);
        let scratch = Path::new(paths::SCRATCH).join(number.to_string());
        fs::create_dir_all(&scratch)?;
        let cgroup = plan.systemd.then(|| Cgroup::create(number)).transpose()?;
        let orders = Orders {
            plan,
            scratch: scratch.clone(),
            cgroup: cgroup.as_ref().map(Cgroup::path),
        };

        let mut init = spawn_init()?;
        let machine = Self {
            init: pid_of(&init),
            scratch,
            cgroup,
        };
        init.stdin
            .take()
            .context("no pipe to the first process")
            .and_then(|mut pipe| {
                Ok(std::io::Write::write_all(
                    &mut pipe,
                    &serde_json::to_vec(&orders)?,
                )?)
            })?;
        let mut answer = String::new();
        BufReader::new(
            init.stdout
                .take()
                .context("no pipe from the first process")?,
        )
        .read_line(&mut answer)?;
        match answer.trim_end() {
            READY => {}
            "" => bail!("the first process ended without a word"),
            failure => bail!("{failure}"),
        }
        Ok(machine)
    }

    /// If systemd is the first process, waits until it has started the services, or only until it
    /// answers.
    pub fn await_systemd(&self, is_answer_enough: bool) -> Result<()> {
        match self.cgroup {
            Some(_) => systemd::await_boot(self, is_answer_enough),
            None => Ok(()),
        }
    }

    pub fn agent_socket(&self) -> PathBuf {
        self.scratch.join(AGENT_SOCKET)
    }

    /// The machine's `/`, as seen from outside.
    pub fn root(&self) -> PathBuf {
        format!("/proc/{}/root", self.init).into()
    }

    pub fn connect(&self) -> Result<UnixStream> {
        UnixStream::connect(self.agent_socket()).context("cannot reach the agent")
    }

    /// Sends a request that has no streams, and waits until it is carried out.
    pub fn tell(&self, request: &Request) -> Result<()> {
        let connection = self.connect()?;
        wire::send(&connection, request, &[])?;
        wire::exit_code(&connection).context("the agent is gone")?;
        Ok(())
    }

    pub fn kill(&self) {
        // The first process is not collected before `drop`, so its number is still its own.
        let _ = kill(self.init, Signal::SIGKILL);
    }

    /// Returns when all processes and mounts are gone, and the control group too.
    pub fn wait(&self) {
        await_exit(self.init);
        if let Some(cgroup) = &self.cgroup {
            cgroup.remove();
        }
    }
}

impl Drop for Machine {
    fn drop(&mut self) {
        self.kill();
        self.wait();
        let _ = waitpid(self.init, None);
        // What stays is removed with the rest of the scratch space.
        let _ = fs::remove_dir_all(&self.scratch);
    }
}

/// Starts this program as process 1 of a new PID namespace.
fn spawn_init() -> Result<Child> {
    let (sender, receiver) = mpsc::channel();
    // A thread can enter only one PID namespace. It must also outlive its child, which asks the
    // kernel to be killed when the thread ends: that way no machine survives this process.
    thread::spawn(move || {
        let child = unshare(CloneFlags::CLONE_NEWPID)
            .map_err(Into::into)
            .and_then(|()| {
                own_program(boot::NAME)
                    .stdin(Stdio::piped())
                    .stdout(Stdio::piped())
                    .stderr(Stdio::null())
                    .spawn()
            });
        let pid = child.as_ref().ok().map(pid_of);
        if let (Ok(()), Some(pid)) = (sender.send(child), pid) {
            await_exit(pid);
        }
    });
    receiver
        .recv()?
        .context("cannot start a process in a new PID namespace")
}

/// This program under another of its names, with an empty environment.
fn own_program(name: &str) -> Command {
    let mut command = Command::new("/proc/self/exe");
    command.arg0(name).env_clear();
    command
}

fn pid_of(child: &Child) -> Pid {
    Pid::from_raw(child.id().cast_signed())
}

fn await_exit(pid: Pid) {
    while waitid(Id::Pid(pid), WaitPidFlag::WEXITED | WaitPidFlag::WNOWAIT) == Err(Errno::EINTR) {}
}
