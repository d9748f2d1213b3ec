//! The work that the Admin API cannot do, left to dom0's own programs. A dry run starts none of them.

use anyhow::{Context, Result, ensure};
use nix::unistd::Group;

use super::{Action, Job, power};
use crate::data::{Map, json};
use crate::engine::Params;
use crate::qubes::{check_name, printable};
use crate::system::process::{Program, which};

pub const RUN: Action = Action {
    arguments: "cmd user localcmd color-output flags",
    flags: "quiet auto pass-io nogui filter-escape-chars no-filter-escape-chars no-color-output",
    unsupported: "all exclude pause unpause tray",
    ..Action::new("qvm.run", "Run a command in a qube with qvm-run", run)
};
pub const TEMPLATE_INSTALLED: Action = Action {
    arguments: "fromrepo pool",
    changes_key: None,
    ..Action::new(
        "qvm.template_installed",
        "Install a template with qvm-template unless it is there",
        template_installed,
    )
};

/// A program run as dom0's desktop user, who owns the menus, as the original runs its tools.
fn as_desktop_user(program: &str) -> Program {
    let group = Group::from_name("qubes").ok().flatten();
    Program::new(program).user(
        group
            .as_ref()
            .and_then(|group| group.mem.first())
            .map(String::as_str),
    )
}

/// `--NAME=VALUE` for each of these arguments that is given.
fn options(params: &Params, names: &[&str]) -> Result<Vec<String>> {
    let option = |name: &&str| {
        params
            .text(name)
            .map(|value| Some(format!("--{name}={}", value?)))
            .transpose()
    };
    names.iter().filter_map(option).collect()
}

fn run(job: &mut Job) -> Result<()> {
    job.qube()?;
    let mut command = job.params.texts("cmd")?;
    command.extend(job.params.rest.iter().map(ToString::to_string));
    let command = command.join(" ");
    // The original pastes the command after `qvm-run NAME`, so trees quote it for that.
    let words = shlex::split(&command).context("'cmd' has an unclosed quote")?;
    ensure!(!words.is_empty(), "'cmd' is required");
    if job.has_flag("auto") {
        power::start(job)?;
    }
    if job.editor.is_dry_run() {
        // qvm-run starts a halted qube, and later states must see that.
        job.editor.start(job.name)?;
        job.record("cmd", &command);
        job.say(format!(
            "Command \"{command}\" would run in '{}'.",
            job.name
        ));
        return Ok(());
    }
    let flags = RUN
        .flags
        .split(' ')
        .filter(|&flag| flag != "auto" && job.has_flag(flag));
    let finished = as_desktop_user("qvm-run")
        .args(flags.map(|flag| format!("--{flag}")))
        .args(options(job.params, &["user", "localcmd", "color-output"])?)
        .arg(job.name)
        .args(words)
        .run(crate::system::Permit::unconverted())?;
    job.record("retcode", finished.retcode);
    job.record("stdout", printable(finished.stdout.trim_end()));
    job.record("stderr", printable(finished.stderr.trim_end()));
    job.stdout = Some(printable(finished.stdout.trim_end()));
    job.answer(
        finished.retcode == 0,
        format!(
            "Command \"{command}\" in '{}' exited with {}.",
            job.name, finished.retcode
        ),
    );
    Ok(())
}

/// Starts the qube if it is to boot with a drive, which takes a loop device in the drive's qube.
pub(super) fn start_with_drive(job: &Job) -> Result<()> {
    let mut options = options(job.params, &["drive", "hddisk", "cdrom"])?;
    options.extend(
        job.has_flag("install-windows-tools")
            .then(|| "--install-windows-tools".to_owned()),
    );
    if !options.is_empty() && !job.editor.is_dry_run() {
        as_desktop_user("qvm-start")
            .arg("--quiet")
            .args(options)
            .arg(job.name)
            .output(crate::system::Permit::unconverted())?;
    }
    Ok(())
}

/// Gives a new copy the application menus of its source. The copy is whole without them.
pub(super) fn copy_menus(job: &mut Job, source: &str) {
    if job.editor.is_dry_run() || which("qvm-appmenus").is_none() {
        return;
    }
    if let Err(error) = as_desktop_user("qvm-appmenus")
        .args(["--init", "--update", "--source", source, job.name])
        .output(crate::system::Permit::unconverted())
    {
        job.warn(format!(
            "'{}' did not get the application menus of '{source}': {error:#}",
            job.name
        ));
    }
}

pub(super) fn import_root(job: &Job, image: &str, then_remove: bool) -> Result<()> {
    if job.editor.is_dry_run() {
        return Ok(());
    }
    // An absolute path cannot be taken for an option.
    let image = std::path::absolute(image)?;
    Program::new("qvm-volume")
        .arg("import")
        .arg(format!("{}:root", job.name))
        .arg(&image)
        .output(crate::system::Permit::unconverted())?;
    if then_remove {
        std::fs::remove_file(&image)
            .with_context(|| format!("cannot remove {}", image.display()))?;
    }
    Ok(())
}

fn template_installed(job: &mut Job) -> Result<()> {
    let name = job.name;
    if let Some(qube) = job.editor.qube(name)? {
        ensure!(
            qube.class == "TemplateVM",
            "'{name}' exists, and is of class {}, not a template",
            qube.class
        );
        job.say(format!("Template {name} already installed"));
        return Ok(());
    }
    if job.editor.is_dry_run() {
        job.editor.create("TemplateVM", name, "black", None)?;
        job.record("new", name);
        job.say(format!("Template {name} would be installed"));
        return Ok(());
    }
    let details = install_template(name, job.params)?;
    let info = template_info(name)?;
    let version = info.get("version").with_context(|| {
        format!("Template {name} install completed, but the template is missing")
    })?;
    job.say(format!("Template {name} version {version} installed"));
    job.record("new", info);
    job.record("details", details);
    Ok(())
}

/// Returns what `qvm-template` said.
pub(super) fn install_template(name: &str, params: &Params) -> Result<String> {
    check_name(name)?;
    let finished = Program::new("qvm-template")
        .args(["install", "--quiet"])
        .args(
            params
                .text("fromrepo")?
                .filter(|repo| !repo.is_empty())
                .map(|repo| format!("--repoid={repo}")),
        )
        .args(
            params
                .text("pool")?
                .filter(|pool| !pool.is_empty())
                .map(|pool| format!("--pool={pool}")),
        )
        .arg(
            params
                .text("version")?
                .map_or_else(|| name.to_owned(), |version| format!("{name}-{version}")),
        )
        .run(crate::system::Permit::unconverted())?;
    // It relays the words of the qube that downloads.
    let said = printable(finished.stderr.trim());
    ensure!(
        finished.retcode == 0,
        "Failed to install template {name}: {said}"
    );
    Ok(said)
}

/// Empty when the template is not installed.
pub(super) fn template_info(name: &str) -> Result<Map> {
    check_name(name)?;
    let finished = Program::new("qvm-template")
        .args(["info", "--installed", "--machine-readable-json", name])
        .run(crate::system::Permit::unconverted())?;
    if finished.retcode != 0 {
        return Ok(Map::new());
    }
    let listing =
        json::parse(&finished.stdout).context("cannot read what `qvm-template info` printed")?;
    let info = listing
        .get("installed")
        .and_then(|installed| installed.as_list()?.first()?.as_map());
    Ok(info
        .into_iter()
        .flatten()
        .map(|(key, value)| (key, printable(&value.to_string())))
        .collect())
}
