//! Fetching a tree from a qube into memory, for `qubesctl pull`.

use std::collections::BTreeMap;
use std::future::pending;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail, ensure};
use tokio::io::{AsyncRead, AsyncWriteExt};
use tokio::time::{sleep, timeout};

use super::bootstrap::OwnBinary;
use super::boundary::{Connection, Peer, TreeFrame, Untrusted};
use super::claims::Claim;
use super::started::StartedQubes;
use super::{SafeText, interrupt, power, watchdog};
use crate::dispatch::tree_frames::{MAX_ENTRIES, MAX_TREE_BYTES, SENDER_MARKER, SafePath};
use crate::dispatch::{Role, frames};
use crate::qubes::{Admin, Power, qrexec};

/// How long the last words on standard error are waited for.
const GRACE: Duration = Duration::from_millis(500);

/// By path. Each has passed as a [`SafePath`], and its directory is there too.
pub type PulledTree = BTreeMap<String, PulledEntry>;

#[derive(PartialEq)]
pub enum PulledEntry {
    Directory,
    File {
        is_executable: bool,
        untrusted_content: Vec<u8>,
    },
}

/// A halted qube is started for this, and shut down again. `tell` gets a qube that stays up, and why.
pub fn fetch_tree(
    admin: &Admin,
    qube: &str,
    directory: &str,
    limit: Duration,
    tell: impl Fn(&str, &str),
) -> Result<PulledTree> {
    let binary = OwnBinary::open()?;
    let claim = Claim::try_take(qube)?.context("another run is working on it")?;
    let started = StartedQubes::default();
    interrupt::begin_qubes();
    let fetched = start(admin, qube, &started).and_then(|()| {
        let mut runtime = tokio::runtime::Builder::new_current_thread();
        runtime
            .enable_all()
            .build()?
            .block_on(converse(&binary, qube, directory, limit))
    });
    drop(claim);
    started.shut_down_all(admin, tell);
    fetched
}

fn start(admin: &Admin, qube: &str, started: &StartedQubes) -> Result<()> {
    match admin.power(qube)? {
        Power::Running => return Ok(()),
        Power::Halted => {}
        other => bail!("it is {other}"),
    }
    let netvms = started.netvms_pulled_up_by(admin, qube)?;
    let answer = power::start(admin, qube);
    for name in netvms.iter().map(String::as_str).chain([qube]) {
        started.confirm(admin, name);
    }
    Ok(answer?)
}

async fn converse(
    binary: &OwnBinary,
    qube: &str,
    directory: &str,
    limit: Duration,
) -> Result<PulledTree> {
    let peer = Peer::start(qrexec::root_shell(qube)).context("cannot start qrexec-client")?;
    let Connection {
        process: _process,
        mut input,
        output,
        mut errors,
    } = Connection::open(peer)?;
    let asking = async {
        // A failed write shows as the end of the frames.
        let _ = binary.push(Role::Sender, &mut input).await;
        let request = [&frames::header(0, directory.len()), directory.as_bytes()].concat();
        let _ = input.write_all(&request).await;
        pending().await
    };
    let fetched = tokio::select! {
        fetched = read_tree(output) => fetched,
        () = sleep(limit) => bail!("it has not sent the tree within {} s", limit.as_secs_f64()),
        () = watchdog::until(interrupt::is_cancelled) => bail!("interrupted"),
        never = asking => never,
    };
    let Err(error) = fetched else {
        return fetched;
    };
    match timeout(GRACE, errors.next_line()).await {
        Ok(Some((line, _))) => Err(anyhow!("{error:#}; it said: {line}")),
        _ => Err(error),
    }
}

async fn read_tree(mut frames: Untrusted<impl AsyncRead + Unpin>) -> Result<PulledTree> {
    let (mut tree, mut latest, mut size) = (PulledTree::new(), String::new(), 0);
    frames.skip_to(SENDER_MARKER).await?;
    loop {
        match frames.next_tree_frame().await? {
            TreeFrame::Directory(path) => latest = add(&mut tree, &path, PulledEntry::Directory)?,
            TreeFrame::File {
                path,
                is_executable,
            } => {
                let file = PulledEntry::File {
                    is_executable,
                    untrusted_content: Vec::new(),
                };
                latest = add(&mut tree, &path, file)?;
            }
            TreeFrame::Content(untrusted_bytes) => {
                size += untrusted_bytes.len();
                let mebibytes = MAX_TREE_BYTES >> 20;
                ensure!(
                    size <= MAX_TREE_BYTES,
                    "the tree is over the limit of {mebibytes} MiB"
                );
                match tree.get_mut(&latest) {
                    Some(PulledEntry::File {
                        untrusted_content, ..
                    }) => untrusted_content.extend(untrusted_bytes),
                    _ => bail!("it sent content that belongs to no file"),
                }
            }
            TreeFrame::End => return Ok(tree),
            TreeFrame::Failed(cause) => {
                bail!(
                    "it said: {}",
                    Vec::from_iter(cause.iter().map(SafeText::as_str)).join(" ")
                )
            }
        }
    }
}

fn add(tree: &mut PulledTree, path: &SafePath, entry: PulledEntry) -> Result<String> {
    let path = path.as_str();
    ensure!(
        tree.len() < MAX_ENTRIES,
        "the tree is over the limit of {MAX_ENTRIES} files and directories"
    );
    if let Some((parent, _)) = path.rsplit_once('/') {
        let has_place = tree.get(parent) == Some(&PulledEntry::Directory);
        ensure!(has_place, "it sent {path:?} without its directory");
    }
    ensure!(
        tree.insert(path.to_owned(), entry).is_none(),
        "it sent {path:?} twice"
    );
    Ok(path.to_owned())
}
