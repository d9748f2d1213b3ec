//! `gpg.*`: public keys in a user's keyring. gpg runs as that user.

use std::path::Path;

use anyhow::{Context, Result, bail, ensure};

use crate::data::{Map, Value};
use crate::engine::{Outcome, State, StateCall};
use crate::map;
use crate::system::process::Program;
use crate::system::{paths, running_as};

pub const STATES: &[State] = &[
    State::host(
        "gpg.present",
        "These public keys in a keyring, from a keyserver if need be.",
        "keys user gnupghome keyring keyserver trust",
        |_, call| for_each_key(call, present),
    ),
    State::host(
        "gpg.absent",
        "Not these public keys in a keyring.",
        "keys user gnupghome keyring",
        |_, call| for_each_key(call, absent),
    )
    .unsupported("keyring_absent_if_empty"),
];

const DEFAULT_KEYSERVER: &str = "keys.openpgp.org";

/// Salt's word, the number in `--import-ownertrust`, and the letter in a listing.
const TRUST_LEVELS: [(&str, u8, &str); 6] = [
    ("expired", 1, "e"),
    ("unknown", 2, "q"),
    ("not_trusted", 3, "n"),
    ("marginally", 4, "m"),
    ("fully", 5, "f"),
    ("ultimately", 6, "u"),
];

struct Key {
    fingerprint: String,
    /// A letter of [`TRUST_LEVELS`].
    owner_trust: String,
}

/// The work so far, which is reported even when a later key fails.
struct Job<'a> {
    call: &'a StateCall,
    lines: Vec<String>,
    changes: Map,
}

impl Job<'_> {
    fn home(&self) -> Result<String> {
        let params = &self.call.params;
        let user = params.text("user")?.or_else(running_as::default_user);
        let usual = || paths::expand_user(&format!("~{}/.gnupg", user.unwrap_or_default()));
        Ok(params.text("gnupghome")?.unwrap_or_else(usual))
    }

    fn gpg(&self) -> Result<Program> {
        let params = &self.call.params;
        let mut gpg = Program::new("gpg")
            .user(params.text("user")?.as_deref())
            .args(["--batch", "--no-tty", "--homedir", &self.home()?]);
        if let Some(keyring) = params.text("keyring")? {
            gpg = gpg.args(["--no-default-keyring", "--keyring", &keyring]);
        }
        Ok(gpg)
    }

    /// `id` is a fingerprint or its end, and stands for a primary key.
    fn find(&self, id: &str) -> Result<Option<Key>> {
        // Merely listing would create them.
        let keyring = self.call.params.text("keyring")?.unwrap_or_default();
        if !Path::new(&self.home()?).join(keyring).exists() {
            return Ok(None);
        }
        let listing = self.gpg()?.args(["--with-colons", "--list-keys"]);
        let (mut primary, id) = (None, id.trim_start_matches("0x").to_uppercase());
        for line in listing
            .output(crate::system::Permit::unconverted())?
            .lines()
        {
            match line.split(':').collect::<Vec<_>>()[..] {
                ["pub", _, _, _, _, _, _, _, trust, ..] => primary = Some(trust.replace('-', "q")),
                ["fpr", _, _, _, _, _, _, _, _, fingerprint, ..] => {
                    if let Some(owner_trust) = primary.take()
                        && fingerprint.ends_with(&id)
                    {
                        return Ok(Some(Key {
                            fingerprint: fingerprint.to_owned(),
                            owner_trust,
                        }));
                    }
                }
                _ => {}
            }
        }
        Ok(None)
    }

    fn say_done(&mut self, done: &str, would_have: &str, rest: String) {
        self.lines.push(match self.call.test {
            true => format!("Would have {would_have} {rest}"),
            false => format!("{done} {rest}"),
        });
    }

    fn record(&mut self, id: &str, change: Map) {
        match self.changes.entry(id).or_default() {
            Value::Map(earlier) => earlier.extend(change),
            first => *first = change.into(),
        }
    }
}

fn for_each_key(call: &StateCall, work: fn(&mut Job, &str) -> Result<()>) -> Result<Outcome> {
    let mut ids = call.params.texts("keys")?;
    if ids.is_empty() {
        ids.push(call.name.clone());
    }
    for id in &ids {
        let digits = id.trim_start_matches("0x");
        ensure!(
            digits.len() >= 8 && digits.bytes().all(|byte| byte.is_ascii_hexdigit()),
            "'{id}' is not a key's ID or fingerprint"
        );
    }
    let mut job = Job {
        call,
        lines: Vec::new(),
        changes: Map::new(),
    };
    let mut has_failed = false;
    for id in &ids {
        if let Err(error) = work(&mut job, id) {
            job.lines.push(format!("{error:#}"));
            has_failed = true;
        }
    }
    let (comment, changes) = (job.lines.join("\n"), job.changes);
    Ok(if has_failed {
        Outcome::failed(comment).with_changes(changes)
    } else if call.test && !changes.is_empty() {
        Outcome::would_change(comment, changes)
    } else {
        Outcome::changed(comment, changes)
    })
}

fn present(job: &mut Job, id: &str) -> Result<()> {
    let (params, test) = (&job.call.params, job.call.test);
    let trust = params.text("trust")?.map(|word| {
        let level = TRUST_LEVELS.into_iter().find(|level| level.0 == word);
        level.with_context(|| format!("Invalid trust level {word}"))
    });
    let trust = trust.transpose()?;
    let mut key = job.find(id)?;
    if key.is_some() {
        job.lines
            .push(format!("GPG Public Key {id} already in keychain"));
    } else {
        if !test {
            let server = params.text("keyserver")?;
            let server = server.as_deref().unwrap_or(DEFAULT_KEYSERVER);
            let receiving = job.gpg()?.args(["--keyserver", server, "--recv-keys", id]);
            receiving.output(crate::system::Permit::unconverted())?;
            key = job.find(id)?;
            if key.is_none() {
                bail!("{server} gave no usable key {id}");
            }
        }
        job.say_done("Added", "added", format!("{id} to GPG keychain"));
        job.record(id, map! { "added" => true });
    }
    if let (Some(key), Some((word, number, letter))) = (key, trust)
        && key.owner_trust != letter
    {
        if !test {
            let line = format!("{}:{number}:\n", key.fingerprint);
            job.gpg()?
                .arg("--import-ownertrust")
                .stdin(line)
                .output(crate::system::Permit::unconverted())?;
        }
        job.say_done("Set", "set", format!("trust level for {id} to {word}"));
        job.record(id, map! { "trust" => word });
    }
    Ok(())
}

fn absent(job: &mut Job, id: &str) -> Result<()> {
    let Some(key) = job.find(id)? else {
        job.lines.push(format!("{id} not found in GPG keychain"));
        return Ok(());
    };
    if !job.call.test {
        // gpg refuses while the secret key is there.
        let deleting = ["--yes", "--delete-keys", &key.fingerprint];
        job.gpg()?
            .args(deleting)
            .output(crate::system::Permit::unconverted())?;
    }
    job.say_done("Deleted", "deleted", format!("{id} from GPG keychain"));
    let earlier = job
        .changes
        .get("deleted")
        .map_or(&[][..], Value::one_or_many);
    let deleted: Value = earlier.iter().cloned().chain([id.into()]).collect();
    job.changes.insert("deleted", deleted);
    Ok(())
}
