//! The checks, in the order in which they are made.

use std::thread::sleep;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use nix::unistd::Group;

use super::bench::{Bench, cause_of};
use super::throwaway;
use crate::dispatch::dom0::power::{self, POLL, power_permit};
use crate::dispatch::dom0::{Ending, Route, interrupt, root_volume};
use crate::qubes::{Power, Release};
use crate::system::Purpose;
use crate::system::process::Program;

const QUBES: &str = "new qubes";
const POWER: &str = "power";
const PUSH: &str = "push";
const SELINUX: &str = "push under SELinux";
const DISPOSABLE: &str = "disposable";
pub const REMOVAL: &str = "removal";

const PRELOAD_PATIENCE: Duration = Duration::from_secs(180);

/// `Ok(Some(reason))` if the check could not be tried.
type Tried = Result<Option<&'static str>>;

pub struct Check {
    pub name: &'static str,
    /// The check that must have passed, and the reason to give if it has not.
    needs: Option<(&'static str, &'static str)>,
    body: fn(&Bench) -> Tried,
    pub next_step: &'static str,
}

impl Check {
    pub fn attempt(&self, bench: &Bench) -> Tried {
        match self.needs {
            Some((check, reason)) if !bench.passed.contains(&check) => Ok(Some(reason)),
            _ => (self.body)(bench),
        }
    }
}

const NEEDS_POWER: Option<(&str, &str)> = Some((POWER, "it needs a qube that starts and stops"));
const NEEDS_PUSH: Option<(&str, &str)> = Some((PUSH, "it needs the push"));

#[rustfmt::skip]
pub const ALL: &[Check] = &[
    Check { name: QUBES, needs: None, body: new_qubes,
        next_step: "Look at `journalctl -u qubesd`, and at the room in `qvm-pool info`." },
    Check { name: POWER, needs: Some((QUBES, "it needs the new qubes")), body: power,
        next_step: "See whether a qube on this template starts and shuts down with qvm-start and qvm-shutdown." },
    Check { name: PUSH, needs: NEEDS_POWER, body: push,
        next_step: "A qube needs qubes.VMRootShell, bash, and room to run a program in /tmp, /run, /dev/shm or /var/tmp." },
    Check { name: SELINUX, needs: NEEDS_POWER, body: selinux,
        next_step: "Run `ausearch -m avc` in a qube on this template after a failed run, and report what it prints." },
    Check { name: "push under Whonix", needs: NEEDS_POWER, body: whonix,
        next_step: "Look for noexec in the mount options of /tmp and /run there, and report them." },
    Check { name: "labels of new files", needs: Some((SELINUX, "it needs the push under SELinux")), body: labels,
        next_step: "Report this. Until it is mended, run restorecon on the files that your states write." },
    Check { name: DISPOSABLE, needs: NEEDS_PUSH, body: disposable,
        next_step: "Look at the template's management_dispvm; `qubesctl state.sls qvm.default-mgmt-dvm` makes one." },
    Check { name: "large stream", needs: NEEDS_PUSH, body: large_stream,
        next_step: "Report this: qrexec lost or held up data." },
    Check { name: "group qubes", needs: NEEDS_PUSH, body: group,
        next_step: "Its members must be able to write /var/log/qubes and /var/run/qubes. Until then, use sudo." },
    Check { name: "preloaded disposable", needs: Some((DISPOSABLE, "it needs the disposable")), body: preloaded,
        next_step: "Report this. Until it is mended, remove preload-dispvm-max from your management_dispvm." },
    Check { name: "end of boot", needs: NEEDS_PUSH, body: end_of_boot,
        next_step: "`systemctl list-jobs` in such a qube shows what is slow. A higher qrexec_timeout waits longer." },
    Check { name: "package manager", needs: NEEDS_PUSH, body: packages,
        next_step: "See whether the template can update itself: is the updates proxy up, and is there a network?" },
    Check { name: "revert", needs: NEEDS_PUSH, body: revert,
        next_step: "Report this, with your pool's driver. Until it is mended, clone a template before you change it." },
    Check { name: REMOVAL, needs: None, body: |bench| throwaway::remove_all(bench.admin).map(|_| None),
        next_step: "Run selftest again, or remove the qubes named qubesctl-selftest-* with qvm-remove." },
];

fn new_qubes(bench: &Bench) -> Tried {
    bench.qubes.make(bench.admin, bench.template).map(|()| None)
}

fn power(bench: &Bench) -> Tried {
    let (admin, app) = (bench.admin, &bench.qubes.app);
    let expect = |wanted: Power, after: &str| {
        let found = admin.power(app)?;
        ensure!(found == wanted, "after {after} the qube is {found}");
        Ok(())
    };
    power::start(admin, app)?;
    expect(Power::Running, "its start")?;
    admin.pause(power_permit(), app)?;
    expect(Power::Paused, "a pause")?;
    admin.unpause(power_permit(), app)?;
    expect(Power::Running, "a pause has ended")?;
    shut_down(bench)?;
    expect(Power::Halted, "its shutdown")?;
    // The next checks share this boot.
    power::start(admin, app)?;
    Ok(None)
}

/// An abort does not wait for it, since the qube is to go anyway.
fn shut_down(bench: &Bench) -> Result<()> {
    let abort = || interrupt::is_aborted().then(|| "aborted by a signal".to_owned());
    Ok(power::shut_down(
        &bench.admin.giving_up_when(abort),
        &bench.qubes.app,
    )?)
}

/// The selftest's tree holds nothing to keep from the qube, so most checks save the disposable's boot.
fn in_app(bench: &Bench, part: &str) -> Result<bool> {
    bench.apply(&bench.qubes.app, part, Route::Direct)
}

fn push(bench: &Bench) -> Tried {
    in_app(bench, "answer").map(|_| None)
}

fn has_feature(bench: &Bench, name: &str) -> Result<bool> {
    let value = bench.admin.feature(bench.template, name)?;
    Ok(value.is_some_and(|value| !value.is_empty()))
}

fn selinux(bench: &Bench) -> Tried {
    if !bench.passed.contains(&PUSH) && !has_feature(bench, "selinux")? {
        return Ok(Some("it needs the push"));
    }
    Ok((!in_app(bench, "selinux")?).then_some("SELinux is not enforcing in this template"))
}

fn whonix(bench: &Bench) -> Tried {
    if !has_feature(bench, "whonix-ws")? && !has_feature(bench, "whonix-gw")? {
        return Ok(Some("this template is not Whonix"));
    }
    // Whonix restricts an app qube and a template in different ways.
    in_app(bench, "answer")?;
    bench
        .apply(&bench.qubes.template, "answer", Route::Direct)
        .map(|_| None)
}

fn labels(bench: &Bench) -> Tried {
    in_app(bench, "labels").map(|_| None)
}

fn disposable(bench: &Bench) -> Tried {
    bench
        .apply(&bench.qubes.app, "answer", Route::Disposable)
        .map(|_| None)
}

fn large_stream(bench: &Bench) -> Tried {
    let route = match bench.passed.contains(&DISPOSABLE) {
        true => Route::Disposable,
        false => Route::Direct,
    };
    bench.apply(&bench.qubes.app, "stream", route).map(|_| None)
}

fn group(bench: &Bench) -> Tried {
    let members = Group::from_name("qubes")?
        .map(|group| group.mem)
        .unwrap_or_default();
    let Some(member) = members.iter().find(|name| *name != "root") else {
        return Ok(Some("the group qubes has no member"));
    };
    if Program::new("true")
        .user(Some(member))
        .run(Purpose::Look)
        .is_err()
    {
        return Ok(Some("this system cannot run a program as another user"));
    }
    let finished = Program::new(std::env::current_exe()?)
        .user(Some(member))
        .cwd("/")
        .arg("--config-dir")
        .arg(&bench.workshop.directory)
        .args(["--skip-dom0", "--no-record", "--direct", "--timeout", "300"])
        .args(["--targets", &bench.qubes.app, "cmd.run", "id"])
        .merge_stderr(true)
        .run(power_permit())?;
    ensure!(finished.retcode == 0, "{}", finished.stdout);
    Ok(None)
}

fn preloaded(bench: &Bench) -> Tried {
    let (admin, permit) = (bench.admin, power_permit());
    let (app, template) = (&bench.qubes.app, &bench.qubes.disposable_template);
    if admin
        .qube(app)?
        .is_some_and(|qube| qube.release() == Release::R4_2)
    {
        return Ok(Some("R4.2 has none"));
    }
    bench.qubes.make_app(admin, template)?;
    admin.set_property(permit, template, "template_for_dispvms", "True")?;
    match admin.set_feature(permit, template, "preload-dispvm-max", "1") {
        Err(error) if error.is("QubesValueError") => {
            return Ok(Some("this template cannot be preloaded"));
        }
        answer => answer?,
    }
    let began = Instant::now();
    let ready = loop {
        let listed = admin
            .feature(template, "preload-dispvm")?
            .unwrap_or_default();
        let name = listed.split(' ').next().unwrap_or_default();
        if let Ok(Some(_)) = admin.feature(name, "preload-dispvm-completed") {
            break name.to_owned();
        }
        if began.elapsed() >= PRELOAD_PATIENCE || interrupt::is_cancelled() {
            return Ok(Some("qubesd preloaded none; it may lack the memory"));
        }
        sleep(POLL * 4);
    };
    admin.set_property(permit, app, "management_dispvm", template)?;
    bench.apply(app, "answer", Route::Disposable)?;
    ensure!(
        admin.qube(&ready)?.is_none(),
        "{ready} was ready, and was not used or not removed"
    );
    Ok(None)
}

fn end_of_boot(bench: &Bench) -> Tried {
    shut_down(bench)?;
    Ok((!in_app(bench, "boot")?).then_some("this template does not run systemd"))
}

fn packages(bench: &Bench) -> Tried {
    bench
        .apply(&bench.qubes.template, "packages", Route::Direct)
        .map(|_| None)
}

fn revert(bench: &Bench) -> Tried {
    let template = &bench.qubes.template;
    if !root_volume::keeps_revisions(bench.admin, template)? {
        return Ok(Some(
            "this pool keeps no revision, so a torn template cannot be put back",
        ));
    }
    let mut report = bench.report_of(template, "torn", Route::Direct)?;
    let cause = cause_of(&mut report);
    let is_as_planned = matches!(&report.ending, Ending::Failed(failures) if failures.len() == 1)
        && cause.contains("'fails on purpose'");
    ensure!(is_as_planned, cause);
    let mended = bench.apply(template, "mended", Route::Direct);
    mended.context("the root was not put back").map(|_| None)
}
