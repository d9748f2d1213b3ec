//! Volumes. Their content and revisions are real; their sizes are only numbers.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::call::{Call, Refusal, Reply, done, lines, refuse, require};
use super::model::{Class, DOM0, Model, Qube, random_hex};
use super::properties::boolean;
use crate::layers::{Allocator, Layer, Stack};
use crate::machine::Disk;

pub const POOL: &str = "varlibqubes";
pub const KERNEL_POOL: &str = "linux-kernel";
const GIB: u64 = 1 << 30;

#[derive(Default, Serialize, Deserialize)]
pub struct Volumes {
    pub root: Volume,
    pub private: Volume,
    volatile: Volume,
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Volume {
    size: u64,
    /// As of the last shutdown. Unused where a template supplies the content.
    pub content: Stack,
    /// What the running qube writes to.
    dirty: Option<Layer>,
    revisions: BTreeMap<u32, Stack>,
    revisions_to_keep: usize,
}

impl Volumes {
    pub fn new(root: Stack) -> Self {
        let volume = |size, content| Volume {
            size,
            content,
            revisions_to_keep: 1,
            ..Volume::default()
        };
        Self {
            root: volume(10 * GIB, root),
            private: volume(2 * GIB, Stack::default()),
            volatile: volume(10 * GIB, Stack::default()),
        }
    }

    /// Keeps what the qube wrote since its boot.
    pub fn commit(&mut self) {
        for volume in [&mut self.root, &mut self.private] {
            if let Some(layer) = volume.dirty.take() {
                let mut content = volume.content.clone();
                content.layers.push(layer);
                volume.replace(content);
            }
        }
    }

    fn get(&self, name: &str) -> &Volume {
        match name {
            "root" => &self.root,
            "private" => &self.private,
            _ => &self.volatile,
        }
    }

    fn get_mut(&mut self, name: &str) -> &mut Volume {
        match name {
            "root" => &mut self.root,
            "private" => &mut self.private,
            _ => &mut self.volatile,
        }
    }
}

impl Volume {
    pub fn layers(&self) -> impl Iterator<Item = Layer> {
        self.revisions
            .values()
            .chain([&self.content])
            .flat_map(|stack| stack.layers.iter().copied())
            .chain(self.dirty)
    }

    /// The old content becomes the newest revision.
    fn replace(&mut self, content: Stack) {
        let number = self.revisions.keys().max().map_or(1, |last| last + 1);
        self.revisions
            .insert(number, std::mem::replace(&mut self.content, content));
        while self.revisions.len() > self.revisions_to_keep {
            self.revisions.pop_first();
        }
    }

    fn open_for_writing(&mut self, allocator: &mut Allocator) -> anyhow::Result<Disk> {
        self.content.compact(allocator)?;
        let layer = allocator.create()?;
        self.dirty = Some(layer);
        Ok(Disk {
            stack: self.content.clone(),
            changes: Some(layer.path()),
        })
    }
}

/// Whether what a qube of this class writes to the volume is kept.
fn is_persistent(class: Class, volume: &str) -> bool {
    match volume {
        "root" => !class.has_template(),
        "private" => class != Class::Disposable,
        _ => false,
    }
}

impl Model {
    /// The qube whose volume of this name `qube` boots from.
    fn volume_owner<'a>(&'a self, qube: &'a Qube, volume: &str) -> &'a Qube {
        self.lineage(qube)
            .find(|qube| is_persistent(qube.class, volume))
            .unwrap_or(qube)
    }

    /// The disk that a qube is about to boot with.
    pub fn open_disk(&mut self, name: &str, volume: &str) -> Result<Disk, Refusal> {
        let owner = self.volume_owner(self.qube(name)?, volume);
        if owner.name != name {
            return Ok(Disk {
                stack: owner.volumes.get(volume).content.clone(),
                changes: None,
            });
        }
        let qube = self.qubes.get_mut(name).ok_or(Refusal::Silence)?;
        Ok(qube
            .volumes
            .get_mut(volume)
            .open_for_writing(&mut self.allocator)?)
    }

    /// Whether a running qube's template has changed since the qube booted.
    pub fn is_outdated(&self, qube: &Qube) -> bool {
        let current = &self.volume_owner(qube, "root").volumes.root.content;
        qube.class.has_template()
            && qube
                .domain
                .as_ref()
                .is_some_and(|domain| domain.root != *current)
    }
}

pub fn answer(model: &mut Model, call: &Call, action: &[&str]) -> Reply {
    let (name, payload) = (call.argument.as_str(), call.payload.trim());
    let qube = model.qube(&call.qube)?;
    let has_kernel = !model.value(qube, "kernel").is_empty();
    let names = ["root", "private", "volatile", "kernel"].into_iter();
    let mut names = names.filter(|&name| call.qube != DOM0 && (has_kernel || name != "kernel"));
    if action == ["List"] {
        return call.bare().and_then(|()| lines(names));
    }
    require(names.any(|known| known == name))?;
    let is_halted = qube.is_halted();
    match action {
        ["Info"] => return call.no_payload().and_then(|()| info(model, qube, name)),
        ["ListSnapshots"] => {
            return call
                .no_payload()
                .and_then(|()| lines(qube.volumes.get(name).revisions.keys()));
        }
        _ if name == "kernel" => return Err(Refusal::Silence),
        ["CloneFrom"] => {
            call.no_payload()?;
            let (token, volume) = (
                random_hex(32),
                model.volume_owner(qube, name).volumes.get(name).clone(),
            );
            model.offers.insert(token.clone(), volume);
            return Ok(token);
        }
        _ => {}
    }
    let offer = model.offers.remove(payload);
    let volume = model.qube_mut(&call.qube)?.volumes.get_mut(name);
    match (action, offer) {
        (["Resize"], _) => volume.size = payload.parse().map_err(|_| Refusal::Silence)?,
        (["Set", "revisions_to_keep"], _) => {
            volume.revisions_to_keep = payload.parse().map_err(|_| Refusal::Silence)?
        }
        (["CloneTo"], Some(source)) => {
            // A running qube overwrites the copy when it stops, and its layer fits only the old content.
            if is_halted && source.content.system.is_some() == volume.content.system.is_some() {
                volume.replace(source.content);
            }
            volume.size = source.size;
        }
        (["Revert"], _) => {
            let revision = payload
                .parse()
                .ok()
                .and_then(|number| volume.revisions.get(&number));
            let content = revision.cloned().ok_or(Refusal::Silence)?;
            if !is_halted {
                return refuse(
                    "StoragePoolException",
                    format!("Cannot revert: {}/{name} is not cleanly stopped", call.qube),
                );
            }
            volume.replace(content);
        }
        _ => return Err(Refusal::Silence),
    }
    done()
}

fn info(model: &Model, qube: &Qube, name: &str) -> Reply {
    let id_in = |qube: &Qube| {
        format!(
            "{}/{}/{name}",
            if qube.class == Class::Template {
                "vm-templates"
            } else {
                "appvms"
            },
            qube.name
        )
    };
    let owner = model.volume_owner(qube, name);
    let is_snapshot = owner.name != qube.name;
    let (is_kernel, kernel) = (name == "kernel", model.value(qube, "kernel"));
    let (pool, id, path, size, revisions) = if is_kernel {
        (
            KERNEL_POOL,
            kernel.clone(),
            format!("vm-kernels/{kernel}/modules"),
            0,
            0,
        )
    } else {
        let revisions = qube.volumes.get(name).revisions_to_keep;
        (
            POOL,
            id_in(qube),
            id_in(qube) + "-dirty",
            owner.volumes.get(name).size,
            revisions,
        )
    };
    lines([
        format!("pool={pool}"),
        format!("vid={id}"),
        format!("size={size}"),
        "usage=0".to_owned(),
        format!("rw={}", boolean(!is_kernel)),
        format!(
            "source={}",
            if is_snapshot {
                id_in(owner)
            } else {
                String::new()
            }
        ),
        format!("path=/var/lib/qubes/{path}.img"),
        format!("save_on_stop={}", boolean(is_persistent(qube.class, name))),
        format!("snap_on_start={}", boolean(is_snapshot)),
        format!("revisions_to_keep={revisions}"),
        "ephemeral=False".to_owned(),
        format!(
            "is_outdated={}",
            boolean(name == "root" && model.is_outdated(qube))
        ),
    ])
}
