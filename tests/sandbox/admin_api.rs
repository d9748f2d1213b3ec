//! Replays the recordings of the real qubesd, and compares the answers byte for byte apart from
//! what the recordings mark as volatile.

use std::collections::HashMap;
use std::io::{BufRead, BufReader, Read, Write};
use std::net::Shutdown;
use std::os::unix::net::UnixStream;
use std::path::Path;
use std::process::{Child, Stdio};
use std::time::{Duration, Instant};
use std::{fs, thread};

use fancy_regex::{Regex, escape};
use serde_json::Value;

use crate::sandbox::Sandbox;
use crate::{json_lines, recordings, text};

/// The sandbox has no help texts, and of the events only the one that `qubesctl` waits for.
const LEFT_OUT: [&str; 2] = ["admin.Events", "admin.vm.property.Help"];
/// Volatile values that later lines use again.
const REUSED: [&str; 3] = ["uuid", "disp_name", "token"];
const HANG: &str = "<no answer>";
const PATIENCE: Duration = Duration::from_secs(20);

struct Replay {
    host: Sandbox,
    shell: Child,
    /// Our value for each recorded one.
    names: HashMap<String, String>,
}

impl Replay {
    fn start(release: &str) -> Self {
        let host = Sandbox::with_host(&format!("release: '{release}'"));
        let shell = host
            .command(&["bash"])
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()
            .unwrap();
        let mut replay = Self {
            host,
            shell,
            names: HashMap::new(),
        };
        // As recorded: the network is up, and a shutdown takes 0.3 s. A qube of the sandbox can
        // lose qrexec only from its boot on; the one scenario that starts debian-12 takes it away.
        replay
            .in_dom0("qvm-start sys-firewall; cd /etc/qubesctl-sandbox; echo qubes: >faults.yaml");
        replay.add_fault("'*'", "shutdown_ms: 300");
        replay.add_fault("debian-12", "loses_qrexec: true");
        replay
    }

    fn in_dom0(&mut self, script: &str) {
        writeln!(self.shell.stdin.as_mut().unwrap(), "{script}; echo").unwrap();
        BufReader::new(self.shell.stdout.as_mut().unwrap())
            .read_line(&mut String::new())
            .unwrap();
    }

    fn add_fault(&mut self, qube: &str, fault: &str) {
        self.in_dom0(&format!("echo \"  {qube}: {{{fault}}}\" >>faults.yaml"));
    }

    fn ask(&self, line: &Value) -> String {
        let payload =
            text(line, "payload").repeat(line["payload_repeat"].as_u64().unwrap_or(1) as usize);
        let built = format!(
            "{}+{} dom0 name {}\0{payload}",
            text(line, "method"),
            text(line, "arg"),
            text(line, "dest")
        );
        let recorded = line["raw_request"].as_str().map_or(built, str::to_owned);
        let request = self.names.iter().fold(recorded, |request, (theirs, ours)| {
            request.replace(theirs, ours)
        });

        let mut socket =
            UnixStream::connect(self.host.directory().join("run/dom0/qubesd.sock")).unwrap();
        socket
            .set_read_timeout(Some(if line["hangs"] == true {
                Duration::from_millis(500)
            } else {
                PATIENCE
            }))
            .unwrap();
        socket.write_all(request.as_bytes()).unwrap();
        socket.shutdown(Shutdown::Write).unwrap();
        let mut reply = String::new();
        socket
            .read_to_string(&mut reply)
            .map_or_else(|_| HANG.to_owned(), |_| reply)
    }

    /// Compares one stretch of a reply, and learns our values for the recorded ones in it.
    fn agrees(&mut self, line: &Value, expected: &str, actual: &str) -> bool {
        let kinds = line["volatile"].as_object().into_iter().flatten();
        let volatile: Vec<(&str, &str)> = kinds
            .flat_map(|(kind, values)| {
                values
                    .as_array()
                    .unwrap()
                    .iter()
                    .map(move |value| (&**kind, value.as_str().unwrap()))
            })
            .collect();
        if volatile.is_empty() {
            return expected == actual;
        }
        let (mut pattern, mut captured, mut rest) = (String::new(), Vec::new(), expected);
        let first_in = |text: &str| {
            let found = volatile
                .iter()
                .filter_map(|&(kind, value)| Some((text.find(value)?, kind, value)));
            found.min_by_key(|&(start, _, value)| (start, usize::MAX - value.len()))
        };
        while let Some((start, kind, value)) = first_in(rest) {
            pattern += &escape(&rest[..start]);
            match self.names.get(value) {
                Some(ours) => pattern += &escape(ours),
                None if REUSED.contains(&kind) => {
                    pattern += "([0-9a-z-]+)";
                    captured.push(value);
                }
                None => pattern += "[^\n\0]+",
            }
            rest = &rest[start + value.len()..];
        }
        let regex = Regex::new(&format!("^{pattern}{}$", escape(rest))).unwrap();
        let Some(captures) = regex.captures(actual).unwrap() else {
            return false;
        };
        self.names.extend(
            captured
                .iter()
                .enumerate()
                .map(|(index, &value)| (value.to_owned(), captures[index + 1].to_owned())),
        );
        true
    }

    fn is_as_recorded(&mut self, line: &Value, actual: &str) -> bool {
        let expected = if line["hangs"] == true {
            HANG
        } else {
            text(line, "response")
        };
        if line["unordered"] != true {
            return self.agrees(line, expected, actual);
        }
        let mut ours: Vec<&str> = actual.split(['\0', '\n']).collect();
        let all_found = expected.split(['\0', '\n']).all(|item| {
            let position = ours.iter().position(|our| self.agrees(line, item, our));
            position.map(|position| ours.remove(position)).is_some()
        });
        all_found && ours.is_empty()
    }

    /// Returns our answer if it differs from the recorded one.
    fn play(&mut self, line: &Value) -> Option<String> {
        let before = text(line, "before");
        match before.split(' ').collect::<Vec<_>>()[..] {
            ["make", qube, "ignore", ..] => self.add_fault(qube, "ignores_shutdown: true"),
            ["make", .., qube, "never", "connect"] => self.add_fault(qube, "fails_to_boot: true"),
            [""] | ["wait" | "open" | "take", ..] => {}
            _ => panic!("an unknown preparation: {before}"),
        }
        let (began, known) = (Instant::now(), self.names.clone());
        loop {
            let actual = self.ask(line);
            if self.is_as_recorded(line, &actual) {
                return None;
            }
            if !before.starts_with("wait") || began.elapsed() > PATIENCE {
                return Some(actual);
            }
            self.names.clone_from(&known);
            thread::sleep(Duration::from_millis(50));
        }
    }
}

impl Drop for Replay {
    fn drop(&mut self) {
        drop(self.shell.stdin.take());
        let _ = self.shell.wait();
    }
}

fn replay_release(release: &str) {
    let directory = recordings(&format!("admin-api/r{release}"));
    let files = fs::read_dir(directory)
        .unwrap()
        .map(|entry| entry.unwrap().path());
    let scenarios: Vec<_> = files
        .filter(|path| path.extension() == Some("jsonl".as_ref()))
        .collect();
    let (mut played, mut left_out, mut differences) = (0, 0, Vec::new());
    for path in &scenarios {
        let mut replay = Replay::start(release);
        for (number, line) in (1..).zip(json_lines(path)) {
            if LEFT_OUT.contains(&text(&line, "method")) {
                left_out += 1;
                continue;
            }
            played += 1;
            if let Some(actual) = replay.play(&line) {
                let name = Path::new(path.file_name().unwrap()).display();
                differences.push(format!("{name}:{number}: {line}\n  ours: {actual:?}"));
            }
        }
    }
    eprintln!(
        "R{release}: {} scenarios, {played} calls replayed, {left_out} left out",
        scenarios.len()
    );
    assert!(
        played > 0 && differences.is_empty(),
        "{}",
        differences.join("\n")
    );
}

#[test]
fn qubesd_answers_as_recorded_on_r42() {
    replay_release("4.2");
}

#[test]
fn qubesd_answers_as_recorded_on_r43() {
    replay_release("4.3");
}
