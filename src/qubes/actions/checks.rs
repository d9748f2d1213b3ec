//! Actions that only ask: does the qube exist, and is it running?

use anyhow::{Result, ensure};

use super::{Action, BareWords, QubeJob};
use crate::arguments;
use crate::qubes::Power;

arguments! { pub struct Exists {} }
arguments! { pub struct Missing {} }
arguments! { pub struct ExistenceFlags { template: bool = false } }
arguments! { pub struct Running {} }
arguments! { pub struct Halted {} }
arguments! { pub struct PowerState { state: Vec<String> = [] } }

impl Action for Exists {
    const NAME: &str = "qvm.exists";
    const SUMMARY: &str = "Check that a qube exists";
    type Flags = ExistenceFlags;

    fn perform(&self, flags: &ExistenceFlags, job: &mut QubeJob) -> Result<()> {
        existence(job, flags, true)
    }
}

impl Action for Missing {
    const NAME: &str = "qvm.missing";
    const SUMMARY: &str = "Check that there is no qube of this name";
    type Flags = ExistenceFlags;

    fn perform(&self, flags: &ExistenceFlags, job: &mut QubeJob) -> Result<()> {
        existence(job, flags, false)
    }
}

fn existence(job: &mut QubeJob, flags: &ExistenceFlags, wanted: bool) -> Result<()> {
    let (exists, how) = match job.editor.qube(job.name)? {
        None => (false, "does not exist"),
        Some(qube) if flags.template && qube.class != "TemplateVM" => (false, "is not a template"),
        Some(_) => (true, "exists"),
    };
    job.answer(exists == wanted, format!("'{}' {how}.", job.name));
    Ok(())
}

impl Action for Running {
    const NAME: &str = "qvm.running";
    const SUMMARY: &str = "Check that a qube is running";
    type Flags = ();

    fn perform(&self, (): &(), job: &mut QubeJob) -> Result<()> {
        let state = job.qube()?.state;
        let hint = match state {
            Power::Halted | Power::Paused => " qvm.running only checks; qvm.start starts a qube.",
            _ => "",
        };
        let line = format!("'{}' is {state}.{hint}", job.name);
        job.answer(state == Power::Running, line);
        Ok(())
    }
}

impl Action for Halted {
    const NAME: &str = "qvm.halted";
    const SUMMARY: &str = "Check that a qube is halted or missing";
    type Flags = ();

    fn perform(&self, (): &(), job: &mut QubeJob) -> Result<()> {
        let name = job.name;
        match job.editor.qube(name)?.map(|qube| qube.state) {
            Some(Power::Halted) => job.say(format!("'{name}' is Halted.")),
            Some(state) => job.answer(
                false,
                format!("'{name}' is {state}. qvm.halted only checks; qvm.shutdown stops a qube."),
            ),
            None => job.skip(format!("'{name}' does not exist.")),
        }
        Ok(())
    }
}

impl Action for PowerState {
    const NAME: &str = "qvm.state";
    const SUMMARY: &str = "A qube's power state, or whether it is in the given one";
    const BARE_WORDS: BareWords = BareWords::ItemsOf("state");
    type Flags = ();

    fn check(&self) -> Result<()> {
        const CHOICES: [&str; 5] = ["status", "running", "halted", "transient", "paused"];
        for word in &self.state {
            let is_choice = CHOICES.contains(&word.as_str());
            ensure!(is_choice, "'{word}' is not one of {}", CHOICES.join(", "));
        }
        Ok(())
    }

    fn perform(&self, (): &(), job: &mut QubeJob) -> Result<()> {
        let state = job.qube()?.state.to_string();
        let is_it = |word: &String| word == "status" || word.eq_ignore_ascii_case(&state);
        job.answer(self.state.is_empty() || self.state.iter().any(is_it), state);
        Ok(())
    }
}
