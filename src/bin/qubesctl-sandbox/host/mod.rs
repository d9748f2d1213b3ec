//! A whole host: making one in a directory, and running it for the length of one command.

pub mod base;
pub mod description;
mod furnish;
mod mounted;
mod qube_description;
mod store;

use std::os::unix::fs::PermissionsExt;
use std::path::Path;
use std::sync::{Arc, mpsc};
use std::time::Duration;
use std::{env, fs, thread};

use anyhow::{Context, Result, ensure};
use nix::sys::stat::{Mode, umask};
use nix::sys::statfs::{OVERLAYFS_SUPER_MAGIC, statfs};

use crate::layers::{self, SYSTEM_PARTS};
use crate::machine::job::Job;
use crate::machine::{Access, Disk, Machine, Plan, Share, wire};
use crate::namespaces;
use crate::paths::{self, inside};
use crate::qubesd::model::{DOM0, Model};
use crate::qubesd::{Qubesd, server, uplink};
use description::{Description, Network};
use mounted::MountedTree;
use store::Settings;

/// At most so much of the latest settings is lost when `run` is killed.
const SAVE_INTERVAL: Duration = Duration::from_secs(1);

pub fn init(directory: &Path, mut description: Description) -> Result<()> {
    description.resolve_paths()?;
    namespaces::acquire()?;
    umask(Mode::from_bits_truncate(0o022));
    // Its nearest existing ancestor is judged, so that a refusal leaves no directory behind.
    let absolute = std::path::absolute(directory)?;
    if let Some(existing) = absolute
        .ancestors()
        .find_map(|path| path.canonicalize().ok())
    {
        check_place(&existing).with_context(|| format!("cannot use {}", directory.display()))?;
    }
    fs::create_dir_all(directory)
        .with_context(|| format!("cannot create {}", directory.display()))?;
    let directory = directory.canonicalize()?;
    ensure!(
        fs::read_dir(&directory)?.next().is_none(),
        "{} is not empty",
        directory.display()
    );
    check_place(&directory)?;
    // The layers come to hold set-user-id programs and other users' secrets.
    fs::set_permissions(&directory, fs::Permissions::from_mode(0o700))?;
    env::set_current_dir(&directory)?;
    populate(description).inspect_err(|_| {
        for entry in fs::read_dir(".").into_iter().flatten().flatten() {
            let _ = fs::remove_dir_all(entry.path());
        }
    })
}

fn populate(description: Description) -> Result<()> {
    let model = description.build_model()?;
    furnish::guest(description.release)?;
    furnish::dom0(description.release, &description.faults)?;
    store::save(&store::serialise(
        &Settings {
            network: description.network,
            mounts: description.mounts,
        },
        &model,
    )?)
}

/// Refuses a directory that cannot hold overlay layers.
pub fn check_place(directory: &Path) -> Result<()> {
    let shown = directory.display();
    for part in SYSTEM_PARTS {
        ensure!(
            !directory.starts_with(Path::new("/").join(part)),
            "{shown} is part of the system that the qubes are made of; use a directory outside /{part}"
        );
    }
    ensure!(
        statfs(directory)?.filesystem_type() != OVERLAYFS_SUPER_MAGIC,
        "{shown} is on an overlay file system; use a directory on a volume or in /dev/shm"
    );
    Ok(())
}

pub fn run(directory: &Path, command: Vec<String>) -> Result<u8> {
    let signals = wire::hold_signals()?;
    namespaces::acquire()?;
    umask(Mode::from_bits_truncate(0o022));
    let (_lock, settings, model) =
        store::open(directory).with_context(|| directory.display().to_string())?;
    if settings.network == Network::None {
        namespaces::leave_network()?;
    }
    prepare_scratch_space()?;
    let sources = settings.mounts.values().enumerate();
    let trees = sources.map(|(number, source)| MountedTree::new(number, source));
    let trees: Vec<_> = trees.filter(|tree| tree.original.is_dir()).collect();
    trees.iter().try_for_each(MountedTree::show_edits)?;
    let dom0 = Machine::boot(dom0_plan(&settings, &model)?).context("cannot start dom0")?;
    let names: Vec<String> = model.qubes.keys().cloned().collect();
    let qubesd = Qubesd::new(model, dom0.root());
    server::start(&qubesd)?;
    uplink::start(&qubesd)?;
    names.iter().for_each(|name| qubesd.adjust_preloaded(name));

    let outcome = while_saving(&qubesd, &settings, || {
        wire::run_in_foreground(&dom0.connect()?, Job::foreground("root", command), signals)
    });

    drop(dom0);
    qubesd.stop_all();
    let model = qubesd.model();
    store::save(&store::serialise(&settings, &model)?)?;
    trees.iter().try_for_each(MountedTree::note_changes)?;
    layers::collect_garbage(&model.used_layers())?;
    // A qube's own thread may be clearing its part at this moment; the next run gets any rest.
    let _ = fs::remove_dir_all(paths::SCRATCH);
    outcome
}

fn while_saving<T>(qubesd: &Arc<Qubesd>, settings: &Settings, work: impl FnOnce() -> T) -> T {
    let (working, finished) = mpsc::channel::<()>();
    thread::scope(|scope| {
        scope.spawn(move || {
            while finished.recv_timeout(SAVE_INTERVAL) == Err(mpsc::RecvTimeoutError::Timeout) {
                let state = store::serialise(settings, &qubesd.model());
                // The last save reports a failure.
                let _ = state.and_then(|state| store::save(&state));
            }
        });
        let result = work();
        drop(working);
        result
    })
}

fn prepare_scratch_space() -> Result<()> {
    for directory in [paths::SCRATCH, paths::LOG] {
        if Path::new(directory).exists() {
            fs::remove_dir_all(directory).with_context(|| format!("cannot clear {directory}"))?;
        }
    }
    base::create_shared_directory(Path::new(paths::LOG))?;
    base::create_shared_directory(&Path::new(paths::DOM0_RUN).join("qubes"))
}

fn dom0_plan(settings: &Settings, model: &Model) -> Result<Plan> {
    let mut shares = vec![Share::new(paths::LOG, inside::LOG, Access::Writable)];
    let product = env::current_exe()?.with_file_name("qubesctl");
    ensure!(
        product.is_file(),
        "{} is missing; the two programs belong in one directory",
        product.display()
    );
    shares.push(Share::new(product, "/usr/bin/qubesctl", Access::ReadOnly));
    for (number, (target, source)) in settings.mounts.iter().enumerate() {
        let metadata = source
            .metadata()
            .with_context(|| format!("cannot mount {}", source.display()))?;
        let changes = MountedTree::new(number, source).changes;
        shares.push(Share::new(
            source,
            target,
            if metadata.is_dir() {
                Access::ChangesIn(changes)
            } else {
                Access::ReadOnly
            },
        ));
    }
    Ok(Plan {
        name: DOM0.to_owned(),
        root: Disk {
            stack: model.fresh_root.clone(),
            changes: Some(paths::DOM0_LAYER.into()),
        },
        shares,
        qubesdb: [
            ("/name".into(), DOM0.into()),
            (
                crate::qubesdb::HOST_MEMORY.into(),
                model.memory_mib.to_string(),
            ),
        ]
        .into(),
        ..Plan::default()
    })
}
