//! `mount.*`: what is mounted, and what fstab says.

use anyhow::Context;

use crate::data::arguments::{CommaList, Ignored};
use crate::data::{Map, Value};
use crate::engine::Function;
use crate::system::disk;
use crate::system::mount::fstab::Fstab;
use crate::system::mount::{self, MountEntry, swap};
use crate::{function, map};

#[rustfmt::skip]
pub const FUNCTIONS: &[Function] = &[
    function!(Host, "mount.active", "The mounted file systems, by mount point.", (_extended: Ignored), |_| Ok(describe(mount::active()?, false))),
    function!(Host, "mount.is_mounted", "Whether something is mounted at a path.", (name: String), |_| Ok(mount::mounted_at(&name)?.is_some().into())),
    function!(Host, "mount.fstab", "The entries of fstab, by mount point.", (config: String = "/etc/fstab"), |_| {
        Ok(describe(Fstab::read(&config)?.entries().collect(), true))
    }),
    function!(Changing, "mount.mount", "Mounts a file system.",
        (name: String, device: String, mkmnt: bool = false, fstype: String = "auto", opts: CommaList = [], user: Option<String>), |_, permit| {
        let entry = MountEntry { device, point: name, kind: fstype, options: mount::options(opts), ..MountEntry::default() };
        if mkmnt && !std::path::Path::new(&entry.point).exists() {
            disk::create_dir_all(permit, &entry.point, 0o777).with_context(|| format!("cannot create {}", entry.point))?;
        }
        entry.mount(permit, &[], user.as_deref()).map(|()| true.into())
    }),
    function!(Changing, "mount.umount", "Unmounts a file system.", (name: String, user: Option<String>), |_, permit| {
        mount::unmount(permit, &name, user.as_deref()).map(|()| true.into())
    }),
    function!(Host, "mount.swaps", "The swap that is in use, by path.", (), |_| Ok(swap::active()?.into())),
    function!(Changing, "mount.swapon", "Starts to swap to a device or file.", (name: String, priority: Option<i64>), |_, permit| {
        let is_new = swap::facts(&name)?.is_none();
        if is_new {
            swap::switch_on(permit, &name, priority)?;
        }
        Ok(map! { "stats" => swap::facts(&name)?, "new" => is_new }.into())
    }),
    function!(Changing, "mount.swapoff", "Stops swapping to a device or file; None if it was not in use.", (name: String), |_, permit| {
        Ok(swap::facts(&name)?.map(|_| swap::switch_off(permit, &name).map(|()| true)).transpose()?.into())
    }),
];

fn describe(entries: Vec<MountEntry>, with_numbers: bool) -> Value {
    let described = entries.into_iter().map(|entry| {
        let mut fields =
            map! { "device" => entry.device, "fstype" => entry.kind, "opts" => entry.options };
        if with_numbers {
            fields.extend([
                ("dump", entry.dump.to_string()),
                ("pass", entry.pass.to_string()),
            ]);
        }
        (entry.point, fields)
    });
    Map::from_iter(described).into()
}
