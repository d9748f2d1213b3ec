//! Whether a requisite that names no state is a fault of its own.

use std::collections::HashSet;

use crate::engine::compile::High;
use crate::engine::{Fault, SlsFile};

/// The names that would be there but for a fault that is reported anyway.
pub struct Unread(HashSet<String>);

impl Unread {
    pub fn of(high: &High) -> Self {
        let broken = high
            .faults
            .iter()
            .filter(|fault| fault.missing_state.is_none());
        let broken: HashSet<_> = broken.map(|fault| &fault.origin).collect();
        let files = high
            .files
            .iter()
            .filter(|file| broken.contains(&file.origin));
        let declared = files.flat_map(|file| seemingly_declared(file));
        Self(declared.chain(high.missing_files.iter().cloned()).collect())
    }

    pub fn has(&self, name: &str) -> bool {
        self.0.contains(name)
    }

    /// Whether Jinja could have made it of one of them.
    pub fn may_have(&self, name: &str) -> bool {
        self.0.iter().any(|text| {
            let ends = text.split_once("{{").zip(text.rsplit_once("}}"));
            ends.is_some_and(|((start, _), (_, end))| {
                name.starts_with(start) && name.ends_with(end)
            })
        })
    }
}

/// What came of compiling some SLS files together.
#[derive(Default)]
pub struct CompiledFiles {
    /// Their paths.
    pub files: HashSet<String>,
    /// The requisites that would certainly fail.
    pub unmet: Vec<Fault>,
    /// Those and the doubtful ones, each by its file and the state that it names.
    not_found: HashSet<(String, String)>,
}

impl CompiledFiles {
    pub fn of(high: &High) -> Self {
        Self {
            files: high.files.iter().map(|file| file.origin.clone()).collect(),
            ..Self::default()
        }
    }

    pub fn note(&mut self, fault: &Fault) {
        self.not_found.extend(requisite_of(fault));
    }

    /// Whether these files include all of `part`, and have the state that its `fault` lacks.
    pub fn meets(&self, fault: &Fault, part: &Self) -> bool {
        self.files.is_superset(&part.files)
            && requisite_of(fault).is_some_and(|requisite| !self.not_found.contains(&requisite))
    }
}

fn requisite_of(fault: &Fault) -> Option<(String, String)> {
    Some((fault.origin.clone(), fault.missing_state.clone()?))
}

/// The IDs and names in the text of a file that did not compile.
fn seemingly_declared(file: &SlsFile) -> impl Iterator<Item = String> {
    file.source.lines_from(1).filter_map(|(_, line)| {
        let line = line.replace(['"', '\''], "");
        let declared = match line.split_once("- name:") {
            Some((_, name)) => name.trim(),
            None if line.starts_with(' ') => return None,
            None => line
                .split_once(": ")
                .map_or(line.trim_end_matches(':'), |(id, _)| id),
        };
        Some(declared.to_owned())
    })
}
