//! One command from a tree to a working machine, on a throw-away host.

use std::io::{self, IsTerminal};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::{env, fs};

use anyhow::{Context, Result, ensure};

use crate::{host, namespaces};

/// The user's tree, which shows in dom0 as `/srv/user_salt`.
const TREE: [(&str, &str); 5] = [
    ("top.sls", include_str!("demo_tree/top.sls")),
    ("machine.sls", include_str!("demo_tree/machine.sls")),
    ("programs.sls", include_str!("demo_tree/programs.sls")),
    ("key.sls", include_str!("demo_tree/key.sls")),
    ("vpn.sls", include_str!("demo_tree/vpn.sls")),
];

struct Step {
    narration: &'static str,
    command: &'static str,
    /// What the output must hold.
    shows: &'static [&'static str],
}

const STEPS: [Step; 4] = [
    Step {
        narration: "One command builds the machine: dom0 makes the qubes, and each is configured after its template.",
        command: "qubesctl apply",
        shows: &["/etc/qubes-rpc/demo.Key", "/rw/vpn.conf", "/rw/key"],
    },
    Step {
        narration: "Every qube is halted again, and mail is behind the VPN.",
        command: "qvm-ls --fields NAME,STATE,TEMPLATE,NETVM tpl-home sys-vpn dvm-web keys mail",
        shows: &["Halted", "sys-vpn\n"],
    },
    Step {
        narration: "mail asks keys for its key, with the template's service and under dom0's policy.",
        command: "qvm-run --pass-io mail -- qrexec-client-vm keys demo.Key",
        shows: &["The key that only keys holds"],
    },
    Step {
        narration: "Nothing is left to change, so a plan exits with 0.",
        command: "qubesctl plan",
        shows: &[],
    },
];

pub fn run() -> Result<u8> {
    // Acquired here so that a refusal offers `sudo` for the demo, and so that all files can be removed.
    namespaces::acquire()?;
    let place = [env::temp_dir(), PathBuf::from("/dev/shm")]
        .into_iter()
        .find(|place| host::check_place(place).is_ok());
    let scratch = tempfile::tempdir_in(
        place.context("neither the temporary directory nor /dev/shm can hold a sandbox")?,
    )?;
    let host = scratch.path().join("host");

    narrate("Make a simulated Qubes OS host, with no network and this tree in /srv/user_salt.");
    create_host(scratch.path(), &host)?;
    for step in &STEPS {
        narrate(step.narration);
        step.perform(&host)
            .with_context(|| format!("the demo failed at `{}`", step.command))?;
    }
    narrate("Done. The qubes were Linux namespaces on this machine, and are being deleted.");
    println!(
        "For a host that lasts:  qubesctl-sandbox init DIR && qubesctl-sandbox run DIR -- bash"
    );
    Ok(0)
}

fn narrate(text: &str) {
    let is_styled = io::stdout().is_terminal() && env::var_os("NO_COLOR").is_none();
    let (bold, plain) = if is_styled {
        ("\x1b[1m", "\x1b[0m")
    } else {
        ("", "")
    };
    println!("\n{bold}==> {text}{plain}");
}

fn create_host(scratch: &Path, host: &Path) -> Result<()> {
    fs::create_dir(scratch.join("tree"))?;
    for (name, content) in TREE {
        print!("\n# {name}\n{content}");
        fs::write(scratch.join("tree").join(name), content)?;
    }
    let description = scratch.join("host.yaml");
    fs::write(
        &description,
        "network: none\nmounts: {/srv/user_salt: tree}\n",
    )?;
    let status = Command::new(env::current_exe()?)
        .arg("init")
        .arg(host)
        .arg("--host")
        .arg(description)
        .status()?;
    ensure!(status.success(), "the demo could not make its host");
    Ok(())
}

impl Step {
    fn perform(&self, host: &Path) -> Result<()> {
        println!("[root@dom0]# {}", self.command);
        let mut command = Command::new(env::current_exe()?);
        let output = command
            .arg("run")
            .arg(host)
            .arg("--")
            .args(self.command.split(' '))
            .stderr(Stdio::inherit())
            .output()?;
        let text = String::from_utf8_lossy(&output.stdout);
        print!("{text}");
        ensure!(output.status.success(), "{}", output.status);
        for expected in self.shows {
            ensure!(text.contains(expected), "its output lacks {expected:?}");
        }
        Ok(())
    }
}
