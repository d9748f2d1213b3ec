//! The main job, shown step by step on a throw-away host.

use std::io::{self, IsTerminal};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::{env, fs};

use anyhow::{Context, Result, ensure};

use crate::{host, namespaces};

/// The user's tree, which shows in dom0 as `/srv/user_salt`.
const TREE: [(&str, &str); 3] = [
    (
        "top.sls",
        "user:\n  dom0:\n    - qubes-vm\n  fedora-38:\n    - greeting\n",
    ),
    (
        "qubes-vm.sls",
        "create-qubes-www:\n  qvm.vm:\n    - name: WWW\n    - present:\n      - template: fedora-38\n      - label: orange\n",
    ),
    (
        "greeting.sls",
        "/usr/bin/greet:\n  file.managed:\n    - mode: '0755'\n    - contents: |\n        #!/bin/sh\n        \
         echo \"Hello from $(hostname), set up in {{ grains['id'] }}\"\n",
    ),
];

struct Step {
    narration: &'static str,
    command: &'static str,
    /// What the output must hold, and what it must not.
    shows: &'static [&'static str],
    never_shows: &'static [&'static str],
}

const HIGHSTATE: &str =
    "qubesctl --show-output --state-output=changes_id --targets fedora-38 state.highstate";

const STEPS: [Step; 5] = [
    Step {
        narration: "Set up the user's directories, as on any Qubes OS machine. This also makes the link that \
                    qubesctl reports as missing before it starts.",
        command: "qubesctl state.sls qubes.user-dirs --state-output=terse",
        shows: &["Succeeded:"],
        never_shows: &[],
    },
    Step {
        narration: "Apply the tree. dom0 creates the qube WWW; a disposable then configures the template.",
        command: HIGHSTATE,
        shows: &["create-qubes-www", "/usr/bin/greet", "changed="],
        never_shows: &[],
    },
    Step {
        narration: "WWW exists, the template is halted again, and the disposable is gone.",
        command: "qvm-ls",
        shows: &["WWW"],
        never_shows: &["DispVM"],
    },
    Step {
        narration: "WWW is based on that template, so it has the new program.",
        command: "qvm-run --pass-io WWW greet",
        shows: &["Hello from WWW, set up in fedora-38"],
        never_shows: &[],
    },
    Step {
        narration: "Apply the tree again. Nothing is left to change.",
        command: HIGHSTATE,
        shows: &["create-qubes-www", "/usr/bin/greet"],
        never_shows: &["changed="],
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
        for unwanted in self.never_shows {
            ensure!(!text.contains(unwanted), "its output has {unwanted:?}");
        }
        Ok(())
    }
}
