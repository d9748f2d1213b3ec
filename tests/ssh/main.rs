//! `salt-ssh` against a real OpenSSH server. Each test has its own, which the script `server`
//! starts in private namespaces whose network is one loopback.

#![allow(clippy::disallowed_methods, reason = "not a part of qubesctl")]

mod command_line;
mod logins;
mod results;
mod trust;

use std::fmt;
use std::io::{BufRead, BufReader};
use std::process::{Child, Command, Stdio};

/// `web1` is the server, `down` is a port on which nothing listens.
const ROSTER: &str = "web1: {host: 127.0.0.1, port: 22022}\ndown: {host: 127.0.0.1, port: 22023}\n";

struct Server(Child);

struct Run {
    code: i32,
    stdout: String,
    stderr: String,
}

impl Server {
    fn start() -> Self {
        let mut namespaces = Command::new("unshare")
            .args([
                "--mount",
                "--net",
                "--pid",
                "--uts",
                "--kill-child",
                "--mount-proc",
            ])
            .arg(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/ssh/server"))
            .arg(env!("CARGO_BIN_EXE_qubesctl"))
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()
            .unwrap();
        let mut said = String::new();
        BufReader::new(namespaces.stdout.take().unwrap())
            .read_line(&mut said)
            .unwrap();
        let server = Self(namespaces);
        assert_eq!(said, "ready\n", "the server did not start");
        server.write("/etc/salt/roster", ROSTER);
        server
    }

    /// Runs a bash script as root on the calling machine, with no terminal.
    fn run(&self, script: &str) -> Run {
        let pid = self.0.id();
        let output = Command::new("nsenter")
            .env_clear()
            .envs([("PATH", "/usr/sbin:/usr/bin"), ("HOME", "/root")])
            .args(["--target", &pid.to_string(), "--mount", "--net", "--uts"])
            .arg(format!("--pid=/proc/{pid}/ns/pid_for_children"))
            .args([
                "timeout",
                "--signal=KILL",
                "170",
                "bash",
                "-c",
                &format!("cd /root; {script}"),
            ])
            .output()
            .unwrap();
        let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
        Run {
            code: output.status.code().unwrap_or(-1),
            stdout: text(&output.stdout),
            stderr: text(&output.stderr),
        }
    }

    /// On the calling machine. One that starts with `#!/` is executable.
    fn write(&self, path: &str, content: &str) {
        let mode = if content.starts_with("#!/") { 755 } else { 644 };
        let content = shlex::try_quote(content).unwrap();
        self.run(&format!(
            "printf %s {content} | install -D -m {mode} /dev/stdin {path}"
        ))
        .ok();
    }

    fn on_host(&self, script: &str) -> String {
        self.run(&format!("on-host {}", shlex::try_quote(script).unwrap()))
            .ok()
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        drop(self.0.stdin.take());
        let _ = self.0.wait();
    }
}

impl Run {
    #[track_caller]
    fn ok(self) -> String {
        assert_eq!(self.code, 0, "{self}");
        self.stdout
    }

    /// Asserts the exit code, and that standard output has each text.
    #[track_caller]
    fn shows(&self, code: i32, texts: &[&str]) -> &Self {
        assert_eq!(self.code, code, "{self}");
        for text in texts {
            assert!(self.stdout.contains(text), "no {text:?} in {self}");
        }
        self
    }

    #[track_caller]
    fn complains(&self, code: i32, text: &str) {
        assert!(
            self.code == code && self.stderr.contains(text),
            "no {text:?} in {self}"
        );
    }

    #[track_caller]
    fn json(&self) -> serde_json::Value {
        serde_json::from_str(&self.stdout).unwrap_or_else(|error| panic!("{error} in {self}"))
    }
}

impl fmt::Display for Run {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let Self {
            code,
            stdout,
            stderr,
        } = self;
        write!(
            out,
            "exit code {code}\n--- stdout\n{stdout:.6000}--- stderr\n{stderr:.6000}"
        )
    }
}
