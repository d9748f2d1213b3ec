//! Lets the mechanisms of `system` read the `salt://` files that the running call names, and
//! see what the earlier states of a dry run would have done.

use std::io::Write;
use std::rc::Rc;

use anyhow::Result;

use super::{Machine, Outcome, StateCall, Status, Template};
use crate::data::Map;
use crate::system::files::planned::PlannedFiles;
use crate::system::source::{SourceFacts, SourceHost};
use crate::tree::EntryKind;

impl Machine<'_> {
    pub(super) fn run_state_keeping_notes(&self, call: &StateCall) -> Outcome {
        let planned = self.memory::<PlannedFiles>();
        if self.permit().is_some() {
            // They are of a dry run within this one, and the disk is about to change.
            planned.restore(PlannedFiles::default());
            return self.run_state(call);
        }
        if call.is_probe {
            let before = PlannedFiles::clone(&planned);
            let outcome = self.run_state(call);
            planned.restore(before);
            return outcome;
        }
        planned.begin_state([&call.function, &call.id, &call.name].map(String::clone));
        let outcome = self.run_state(call);
        if outcome.status == Status::WouldChange {
            planned.note_state(&call.function, &call.id, outcome.is_unknown);
        }
        outcome
    }
}

impl SourceHost for Machine<'_> {
    fn options(&self) -> &Map {
        &self.config().opts
    }

    fn planned_files(&self) -> Rc<PlannedFiles> {
        match self.permit() {
            Some(_) => Rc::default(),
            None => self.memory(),
        }
    }

    fn has_in_roots(&self, url: &str) -> Result<bool> {
        Ok(self.supplier().stat(url)?.is_some())
    }

    fn file_in_roots(&self, url: &str) -> Result<Option<SourceFacts>> {
        let entry = self.supplier().stat(url)?;
        let file = entry.filter(|entry| entry.kind == EntryKind::File);
        Ok(file.map(|file| SourceFacts {
            size: Some(file.size),
            mode: Some(file.mode & 0o7777),
        }))
    }

    fn fetch_from_roots(&self, url: &str, sink: &mut dyn Write) -> Result<()> {
        self.supplier().fetch(url, sink)
    }

    fn digest_in_roots(&self, url: &str) -> Result<[u8; 32]> {
        self.supplier().digest(url)
    }

    fn render_from_roots(&self, url: &str, variables: &Map) -> Result<String> {
        let template = Template::Source(url.to_owned());
        self.supplier().render(&template, variables)
    }

    fn render_own_text(&self, text: String, variables: &Map) -> Result<String> {
        self.supplier().render(&Template::Text(text), variables)
    }
}
