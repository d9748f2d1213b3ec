//! What Qubes' own updater does to a template before it upgrades it.
//!
//! Each of its repairs is made here, or fails and names that program.

use std::fs;
use std::path::Path;

use anyhow::{Context, Result, bail};
use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;

use super::machine::{grain, is_dom0};
use super::run::ManagerInvocation;
use super::{Family, PackageTransaction, Packages, UpgradeOptions, joined};
use crate::data::Map;
use crate::map;
use crate::system::process::{Program, which};
use crate::system::{Permit, Purpose, config_file, disk, repositories, scratch};

const STOCK_UPDATER: &str = "/usr/bin/qubes-vm-update";
const UPDATES_PROXY: &str = "/etc/qubes-rpc/qubes.UpdatesProxy";
const DNF_CONF: &str = "/etc/dnf/dnf.conf";
const RPM_MACROS: &str = "/usr/lib/rpm/macros.d/macros.qubes";
const MEMINFO_LABEL: &str = "qubes_meminfo_writer_exec_t";
const WHONIX_KEY: &str = "/usr/share/keyrings/derivative.asc";
const BACKPORTS_LIST: &str = "/etc/apt/sources.list.d/backports.list";
const BACKPORTS_PINS: &str = "/etc/apt/preferences.d/backports_pins";
const DEBIAN_ARCHIVES: [&str; 2] = [
    "deb.debian.org/debian",
    "2s4yqjx5ul6okpp3f2gaunr2syex5jgbfpfvhxxbbjwnrsvbk5v3qbid.onion/debian",
];

/// The repairs before the refresh. Returns a line for each one that was made, or without a permit
/// would be.
pub fn repair(
    permit: impl Into<Option<Permit>>,
    packages: &Packages,
    grains: &Map,
) -> Result<Vec<String>> {
    let permit = permit.into();
    let release: u32 = grain(grains, "osmajorrelease").parse().unwrap_or(u32::MAX);
    let made = match (packages.family, grain(grains, "oscodename").as_str()) {
        _ if is_dom0(grains) => vec![],
        (Family::Debian, "buster") => leave_to_stock("Debian 10 needs a setting for its apt")?,
        (Family::Debian, "bookworm") => {
            check_whonix_key()?;
            vec![use_backports(permit, packages)?]
        }
        (Family::RedHat, _) if is_fedora(grains) && release < 33 => {
            leave_to_stock("The rpm of Fedora 32 and older must be told to check signatures")?
        }
        (Family::RedHat, _) => vec![
            point_proxy_at_ipv4(permit)?,
            disable_deltas(permit)?,
            match is_fedora(grains) {
                true => label_meminfo_writer(permit, packages),
                false => drop_rpm_macros(permit, packages)?,
            },
        ],
        _ => vec![],
    };
    Ok(made.into_iter().flatten().collect())
}

fn is_fedora(grains: &Map) -> bool {
    grain(grains, "os") == "Fedora"
}

fn leave_to_stock<T>(cause: &str) -> Result<T> {
    bail!("{cause}. Update this qube with the stock program, {STOCK_UPDATER}, which repairs that")
}

/// Early Fedora templates of R4.2 look for the proxy on `::1`, where it does not listen.
fn point_proxy_at_ipv4(permit: Option<Permit>) -> Result<Option<String>> {
    let (old, new) = ("STDIO TCP:localhost:8082", "STDIO TCP4:127.0.0.1:8082");
    // In newer templates it is a link to a socket.
    let script = fs::read_to_string(UPDATES_PROXY).unwrap_or_default();
    if !script.contains(old) {
        return Ok(None);
    }
    let Some(permit) = permit else {
        return Ok(Some(
            "Would point the updates proxy at 127.0.0.1".to_owned(),
        ));
    };
    config_file::write(permit, UPDATES_PROXY, script.replace(old, new).as_bytes())?;
    Ok(Some("Pointed the updates proxy at 127.0.0.1".to_owned()))
}

/// dnf 4 takes a delta apart before its signature is checked. dnf 5 has no deltas.
fn disable_deltas(permit: Option<Permit>) -> Result<Option<String>> {
    let before = config_file::read_lines(DNF_CONF)?;
    let place = |mark| before.iter().position(|line| line == mark);
    let block = place("### QUBES BEGIN ###").zip(place("### QUBES END ###"));
    let Some((begin, end)) = block.filter(|(begin, end)| begin < end && which("dnf5").is_none())
    else {
        return Ok(None);
    };
    let setting = "deltarpm=False".to_owned();
    let mut lines = before.clone();
    match (begin..end).find(|&index| before[index].split(['=', ' ']).next() == Some("deltarpm")) {
        Some(index) => lines[index] = setting,
        None => lines.insert(end, setting),
    }
    if lines == before {
        return Ok(None);
    }
    let Some(permit) = permit else {
        return Ok(Some(format!("Would turn off delta RPMs in {DNF_CONF}")));
    };
    config_file::write_lines(permit, DNF_CONF, &lines)?;
    Ok(Some(format!("Turned off delta RPMs in {DNF_CONF}")))
}

/// Qubes once made an old rpm check signatures by a macro. A mended dnf and rpm need none.
fn drop_rpm_macros(permit: Option<Permit>, packages: &Packages) -> Result<Option<String>> {
    let installed = packages.manager.installed_among(&["dnf", "rpm"])?;
    for (name, least) in [("dnf", "4.7.0"), ("rpm", "4.14.2")] {
        let is_old = |version: &String| packages.manager.scheme().compare(version, least).is_lt();
        if installed.get(name).into_iter().flatten().any(is_old) {
            return leave_to_stock(&format!(
                "{name} before {least} does not check signatures well"
            ));
        }
    }
    if !Path::new(RPM_MACROS).exists() {
        return Ok(None);
    }
    let Some(permit) = permit else {
        return Ok(Some(format!("Would remove {RPM_MACROS}")));
    };
    disk::remove_file(permit, RPM_MACROS)?;
    Ok(Some(format!("Removed {RPM_MACROS}")))
}

/// With another label it cannot report, and the qube gets no more memory. The update can go on.
fn label_meminfo_writer(permit: Option<Permit>, packages: &Packages) -> Option<String> {
    let paths = ["/usr/bin/meminfo-writer", "/usr/sbin/meminfo-writer"];
    let path = paths.into_iter().find(|path| Path::new(path).exists())?;
    selinux_mode().filter(|mode| mode != "Disabled")?;
    let label = xattr::get_deref(path, "security.selinux").ok().flatten();
    if String::from_utf8_lossy(&label.unwrap_or_default()).contains(MEMINFO_LABEL) {
        return None;
    }
    let Some(permit) = permit else {
        return Some(format!("Would give {path} the label {MEMINFO_LABEL}"));
    };
    if let Err(error) = Program::new("chcon")
        .args(["-t", MEMINFO_LABEL, path])
        .output(permit)
    {
        packages.warn(format!("{path} keeps a wrong SELinux label: {error:#}"));
        return None;
    }
    // It waits for this signal before it starts to report.
    let pid = fs::read_to_string("/run/meminfo-writer.pid").unwrap_or_default();
    if let Ok(pid @ 2..) = pid.trim().parse() {
        let _ = kill(Pid::from_raw(pid), Signal::SIGUSR1);
    }
    Some(format!("Gave {path} the label {MEMINFO_LABEL}"))
}

/// We carry no key of another project, so the renewed one has to come from Qubes.
fn check_whonix_key() -> Result<()> {
    if !Path::new(WHONIX_KEY).exists() || which("gpg").is_none() {
        return Ok(());
    }
    let home = scratch::directory()?;
    let listing = Program::new("gpg")
        .env("GNUPGHOME", home.path())
        .args(["--batch", "--with-colons", "--show-keys", WHONIX_KEY])
        .run(Purpose::Look)?;
    if listing
        .stdout
        .lines()
        .any(|line| line.starts_with("pub:e:"))
    {
        return leave_to_stock(&format!("Whonix's signing key, {WHONIX_KEY}, has expired"));
    }
    Ok(())
}

/// Debian 12's own firmware and PipeWire are too old for Qubes. The user's own files stay.
fn use_backports(permit: Option<Permit>, packages: &Packages) -> Result<Option<String>> {
    let installed = packages.manager.installed()?;
    let is_old = |name: &str| {
        installed
            .get(name)
            .is_some_and(|all| !all.concat().contains("bpo"))
    };
    let old = [
        ("firmware-linux-nonfree", "firmware-nonfree"),
        ("pipewire", "pipewire"),
    ];
    let old = Vec::from_iter(old.into_iter().filter(|(name, _)| is_old(name)));
    if old.is_empty() {
        return Ok(None);
    }
    let in_use = repositories::apt::suites_in_use()?;
    let is_archive = |uri: &str| DEBIAN_ARCHIVES.iter().any(|archive| uri.ends_with(archive));
    let archive = in_use
        .iter()
        .find(|(uri, suite)| suite == "bookworm" && is_archive(uri));
    let has_backports = in_use
        .iter()
        .any(|(uri, suite)| suite == "bookworm-backports" && uri.ends_with("/debian"));
    let mut files = Vec::new();
    if let Some((uri, _)) =
        archive.filter(|_| !has_backports && !Path::new(BACKPORTS_LIST).exists())
    {
        let entry = format!("deb {uri} bookworm-backports main contrib non-free-firmware");
        files.push((BACKPORTS_LIST, vec![entry]));
    }
    if !Path::new(BACKPORTS_PINS).exists() {
        let pin = |(_, source): &(&str, &str)| {
            format!("Package: src:{source}\nPin: release n=bookworm-backports\nPin-Priority: 600\n")
        };
        files.push((BACKPORTS_PINS, Vec::from_iter(old.iter().map(pin))));
    }
    if let Some(permit) = permit {
        for (path, lines) in &files {
            config_file::write_lines(permit, path, lines)?;
        }
    }
    let verb = permit.map_or("Would write", |_| "Wrote");
    let paths = Vec::from_iter(files.iter().map(|(path, _)| *path)).join(" and ");
    Ok((!files.is_empty()).then(|| format!("{verb} {paths}, for Debian's backports")))
}

/// The repair after the refresh. Unattended, pacman declines to replace PulseAudio, and fails.
pub fn make_way_for_pipewire(
    permit: impl Into<Option<Permit>>,
    packages: &Packages,
) -> Result<Map> {
    let has_pulseaudio = || anyhow::Ok(packages.manager.installed()?.contains_key("pulseaudio"));
    if packages.family != Family::Arch || !has_pulseaudio()? {
        return Ok(Map::new());
    }
    let pending = packages.pending(None, &UpgradeOptions::default())?;
    if !pending.contains_key("pipewire-pulse") {
        return Ok(Map::new());
    }
    let Some(permit) = permit.into() else {
        let old = joined(&packages.manager.installed()?, "pulseaudio");
        return Ok(map! { "pulseaudio" => map! { "old" => old, "new" => "" } });
    };
    let remove = ManagerInvocation::new("pacman", ["-Rdd", "--noconfirm", "pulseaudio"]);
    let PackageTransaction { changes, result } =
        packages.watch(permit, &[], || remove.transact(permit, &mut |_| true))?;
    result.map(|()| changes)
}

fn selinux_mode() -> Option<String> {
    let mode = Program::new("getenforce").output(Purpose::Look).ok()?;
    Some(mode.trim().to_owned())
}

/// Tells the next update, if this one is killed.
const WAS_ENFORCING: &str = "/run/qubesctl-selinux-was-enforcing";

/// SELinux is permissive while a Fedora template is upgraded: a half-replaced policy has cut the
/// stream to dom0, and left templates that do not start.
#[must_use]
pub struct PermissiveSelinux(Option<Permit>);

impl PermissiveSelinux {
    pub fn begin(permit: Permit, grains: &Map) -> Result<Self> {
        let was_enforcing =
            || Path::new(WAS_ENFORCING).exists() || selinux_mode().as_deref() == Some("Enforcing");
        if !is_fedora(grains) || is_dom0(grains) || !was_enforcing() {
            return Ok(Self(None));
        }
        disk::write_in_place(permit, WAS_ENFORCING, b"")?;
        let permissive = Program::new("setenforce").arg("0").output(permit);
        permissive.context("SELinux cannot be made permissive for the upgrade")?;
        Ok(Self(Some(permit)))
    }

    pub fn end(&mut self) -> Result<()> {
        if let Some(permit) = self.0.take() {
            let enforcing = Program::new("setenforce").arg("1").output(permit);
            enforcing.context("SELinux stays permissive until the qube restarts")?;
            disk::remove(permit, WAS_ENFORCING)?;
        }
        Ok(())
    }
}

impl Drop for PermissiveSelinux {
    fn drop(&mut self) {
        if let Err(error) = self.end() {
            tracing::warn!("{error:#}");
        }
    }
}
