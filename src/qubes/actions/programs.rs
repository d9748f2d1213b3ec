//! The work that the Admin API cannot do, left to dom0's own programs.

use std::path::Path;

use anyhow::{Context, Result, ensure};
use nix::unistd::Group;

use super::power::{self, ONE_QUBE_ONLY};
use super::{Action, BareWords, QubeJob};
use crate::arguments;
use crate::data::{Map, SafeText, json};
use crate::qubes::check_name;
use crate::system::process::activity;
use crate::system::process::{Finished, Program, which};
use crate::system::{Permit, Purpose};

/// The end of a program that passes on the words of a qube, as all of these may.
struct Relayed {
    retcode: i32,
    stdout: Vec<SafeText>,
    stderr: Vec<SafeText>,
}

impl Relayed {
    fn run(program: &Program, permit: Permit) -> Result<Self> {
        program.run(permit).map(Self::of)
    }

    fn run_with_progress_bar(program: &Program, permit: Permit) -> Result<Self> {
        let mut finished = program.run(permit)?;
        finished.stderr = without_redrawn(&finished.stderr);
        Ok(Self::of(finished))
    }

    fn of(finished: Finished) -> Self {
        Self {
            retcode: finished.retcode,
            stdout: SafeText::clean_lines(finished.stdout),
            stderr: SafeText::clean_lines(finished.stderr),
        }
    }

    fn succeed(self, name: &str) -> Result<Self> {
        let (retcode, said) = (self.retcode, joined(&self.stderr));
        ensure!(retcode == 0, "{name} exited with {retcode}: {said}");
        Ok(self)
    }
}

/// Of a line that a progress bar has drawn many times, the last.
fn without_redrawn(text: &str) -> String {
    let last = |line| {
        str::rsplit(line, '\r')
            .find(|drawn| !drawn.is_empty())
            .unwrap_or_default()
    };
    Vec::from_iter(text.split('\n').map(last)).join("\n")
}

fn joined(lines: &[SafeText]) -> String {
    Vec::from_iter(lines.iter().map(SafeText::as_str)).join("\n")
}

/// A program run as dom0's desktop user, who owns the menus, as the original runs its tools.
fn as_desktop_user(program: &str) -> Program {
    let group = Group::from_name("qubes").ok().flatten();
    let member = group.as_ref().and_then(|group| group.mem.first());
    Program::new(program).user(member.map(String::as_str))
}

/// `--NAME=VALUE` for each that has a value.
pub(super) fn options(given: &[(&str, &Option<String>)]) -> Vec<String> {
    let option = |(name, value): &(&str, &Option<String>)| {
        let value = value.as_ref().filter(|value| !value.is_empty())?;
        Some(format!("--{name}={value}"))
    };
    given.iter().filter_map(option).collect()
}

arguments! {
    pub struct RunCommand {
        cmd: Vec<String> = [],
        user: Option<String>,
        localcmd: Option<String>,
        color_output as "color-output": Option<String>,
    }
    unsupported ["all", "exclude"] ONE_QUBE_ONLY;
    unsupported ["pause", "unpause"] "Qubes 4.0 took it from qvm-run; use qvm.pause and qvm.unpause";
    unsupported ["tray"] "Qubes 4.0 took it from qvm-run";
}

arguments! {
    pub struct QvmRunFlags {
        quiet: bool = false,
        auto: bool = false,
        pass_io as "pass-io": bool = false,
        nogui: bool = false,
        filters as "filter-escape-chars": bool = false,
        never_filters as "no-filter-escape-chars": bool = false,
        has_no_color as "no-color-output": bool = false,
    }
}

impl RunCommand {
    /// The original pastes the command after `qvm-run NAME`, so trees quote it for that.
    fn words(&self) -> Result<Vec<String>> {
        let words = shlex::split(&self.cmd.join(" ")).context("'cmd' has an unclosed quote")?;
        ensure!(!words.is_empty(), "'cmd' is required");
        Ok(words)
    }
}

impl Action for RunCommand {
    const NAME: &str = "qvm.run";
    const SUMMARY: &str = "Run a command in a qube with qvm-run";
    const BARE_WORDS: BareWords = BareWords::ItemsOf("cmd");
    type Flags = QvmRunFlags;

    fn check(&self) -> Result<()> {
        self.words().map(drop)
    }

    fn perform(&self, flags: &QvmRunFlags, job: &mut QubeJob) -> Result<()> {
        let (name, command) = (job.name, self.cmd.join(" "));
        job.qube()?;
        job.particular("cmd", &command);
        if flags.auto {
            power::start(job, &[])?;
        }
        let Some(permit) = job.editor.permit() else {
            // qvm-run starts a halted qube, and later states must see that.
            job.editor.start(name)?;
            job.record("cmd", &command);
            job.say(format!("Command \"{command}\" would run in '{name}'."));
            return Ok(());
        };
        let switches = [
            ("--quiet", flags.quiet),
            ("--pass-io", flags.pass_io),
            ("--nogui", flags.nogui),
            ("--filter-escape-chars", flags.filters),
            ("--no-filter-escape-chars", flags.never_filters),
            ("--no-color-output", flags.has_no_color),
        ];
        let program = as_desktop_user("qvm-run")
            .args(switches.iter().filter(|(_, is_on)| *is_on).map(|it| it.0))
            .args(options(&[
                ("user", &self.user),
                ("localcmd", &self.localcmd),
                ("color-output", &self.color_output),
            ]))
            .arg(name)
            .args(self.words()?);
        let Relayed {
            retcode,
            stdout,
            stderr,
        } = Relayed::run(&program, permit)?;
        job.record("retcode", retcode);
        job.record("stdout", joined(&stdout));
        job.record("stderr", joined(&stderr));
        job.notes.stdout = Some(joined(&stdout));
        let line = format!("Command \"{command}\" in '{name}' exited with {retcode}.");
        job.answer(retcode == 0, line);
        Ok(())
    }
}

/// Booting with a drive takes a loop device in the drive's qube.
pub(super) fn start_with_drive(permit: Permit, qube: &str, options: &[String]) -> Result<()> {
    let program = as_desktop_user("qvm-start").arg("--quiet");
    Relayed::run(&program.args(options).arg(qube), permit)?.succeed("qvm-start")?;
    Ok(())
}

/// Gives a new copy the application menus of its source. The copy is whole without them.
pub(super) fn copy_menus(job: &mut QubeJob, source: &str) {
    const PROGRAM: &str = "qvm-appmenus";
    let Some(permit) = job.editor.permit().filter(|_| which(PROGRAM).is_some()) else {
        return;
    };
    let name = job.name;
    let program = as_desktop_user(PROGRAM).args(["--init", "--update", "--source", source, name]);
    if let Err(error) = Relayed::run(&program, permit).and_then(|ended| ended.succeed(PROGRAM)) {
        job.warn(format!(
            "'{name}' did not get the application menus of '{source}': {error:#}"
        ));
    }
}

pub(super) fn import_root(permit: Permit, qube: &str, image: &Path) -> Result<()> {
    let program = Program::new("qvm-volume").args(["import", &format!("{qube}:root")]);
    // An absolute path cannot be taken for an option.
    program.arg(std::path::absolute(image)?).output(permit)?;
    Ok(())
}

arguments! {
    pub struct TemplateInstalled {
        version: Option<String>,
        fromrepo: Option<String>,
        pool: Option<String>,
    }
}

impl Action for TemplateInstalled {
    const NAME: &str = "qvm.template_installed";
    const SUMMARY: &str = "Install a template with qvm-template unless it is there";
    const CHANGES_KEY: Option<&str> = None;
    type Flags = ();

    fn perform(&self, (): &(), job: &mut QubeJob) -> Result<()> {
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
        let Some(permit) = job.editor.permit() else {
            job.editor.create("TemplateVM", name, "black", None)?;
            job.record("new", name);
            job.say(format!("Template {name} would be installed"));
            return Ok(());
        };
        let details = self.install(permit, name)?;
        let info = template_info(name)?;
        let version = info.get("version").with_context(|| {
            format!("Template {name} install completed, but the template is missing")
        })?;
        job.say(format!("Template {name} version {version} installed"));
        job.record("new", info);
        job.record("details", details);
        Ok(())
    }
}

impl TemplateInstalled {
    /// Returns what `qvm-template` said.
    pub fn install(&self, permit: Permit, name: &str) -> Result<String> {
        check_name(name)?;
        let version = self.version.as_ref();
        let program = Program::new("qvm-template")
            .arg("install")
            // Its progress bar is of use only on the live line.
            .args((!activity::is_heard()).then_some("--quiet"))
            .args(options(&[("repoid", &self.fromrepo), ("pool", &self.pool)]))
            .arg(version.map_or_else(|| name.to_owned(), |version| format!("{name}-{version}")));
        let ended = Relayed::run_with_progress_bar(&program, permit)?;
        let said = joined(&ended.stderr);
        ensure!(
            ended.retcode == 0,
            "Failed to install template {name}: {said}"
        );
        Ok(said)
    }
}

/// Empty when the template is not installed.
pub fn template_info(name: &str) -> Result<Map> {
    check_name(name)?;
    let finished = Program::new("qvm-template")
        .args(["info", "--installed", "--machine-readable-json", name])
        .run(Purpose::Look)?;
    if finished.retcode != 0 {
        return Ok(Map::new());
    }
    let listing =
        json::parse(&finished.stdout).context("cannot read what `qvm-template info` printed")?;
    let info = listing
        .get("installed")
        .and_then(|installed| installed.as_list()?.first()?.as_map());
    let fields = info.into_iter().flatten();
    Ok(fields
        .map(|(key, value)| (key, joined(&SafeText::clean_lines(value.to_string()))))
        .collect())
}
