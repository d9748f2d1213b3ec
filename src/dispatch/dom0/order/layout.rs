//! What the qubes of a pass are built on, and which were running before its first start.

use std::collections::HashMap;

use anyhow::Result;

use crate::dispatch::dom0::selection::QubeSettings;
use crate::qubes::{DOM0, Power, Qube};

pub struct Layout {
    all: Vec<Qube>,
    /// Of the qubes in question, of the running ones, and of all that those lead to.
    links: HashMap<String, QubeLinks>,
    /// The template that each qube is waiting to move to.
    moves: HashMap<String, String>,
}

#[derive(Default)]
struct QubeLinks {
    template: Option<String>,
    netvm: Option<String>,
}

impl Layout {
    pub fn read(
        settings: &dyn QubeSettings,
        all: Vec<Qube>,
        in_question: impl Iterator<Item = String>,
        moves: HashMap<String, String>,
    ) -> Result<Self> {
        let mut unread =
            Vec::from_iter(in_question.chain(moves.keys().chain(moves.values()).cloned()));
        if !unread.is_empty() {
            let running = all.iter().filter(|qube| qube.state != Power::Halted);
            unread.extend(running.map(|qube| qube.name.clone()));
        }
        let mut links = HashMap::new();
        while let Some(name) = unread.pop() {
            let qube = all.iter().find(|qube| qube.name == name);
            let Some(qube) = qube.filter(|_| name != DOM0 && !links.contains_key(&name)) else {
                continue;
            };
            let mut its = QubeLinks::default();
            if has_template(qube) {
                its.template = settings.linked_qube(&name, "template")?;
            }
            if qube.class != "RemoteVM" {
                its.netvm = settings.linked_qube(&name, "netvm")?;
            }
            unread.extend(its.template.iter().chain(&its.netvm).cloned());
            links.insert(name, its);
        }
        Ok(Self { all, links, moves })
    }

    pub fn qube(&self, name: &str) -> Option<&Qube> {
        self.all.iter().find(|qube| qube.name == name)
    }

    pub fn was_running(&self, name: &str) -> bool {
        self.qube(name)
            .is_some_and(|qube| qube.state != Power::Halted)
    }

    pub fn template(&self, name: &str) -> Option<&str> {
        self.links.get(name)?.template.as_deref()
    }

    pub fn next_template(&self, name: &str) -> Option<&str> {
        self.moves.get(name).map(String::as_str)
    }

    /// Its template, and that one's.
    pub fn bases(&self, name: &str) -> Vec<&str> {
        chain(name, |name| self.template(name))
    }

    /// The same, once every qube has moved.
    pub fn next_bases(&self, name: &str) -> Vec<&str> {
        chain(name, |name| {
            self.next_template(name).or_else(|| self.template(name))
        })
    }

    /// Its netvm, and so on to the outside.
    pub fn netvms(&self, name: &str) -> Vec<&str> {
        chain(name, |name| self.links.get(name)?.netvm.as_deref())
    }

    pub fn running_on(&self, base: &str) -> Vec<&Qube> {
        let running = self.all.iter().filter(|qube| qube.state != Power::Halted);
        running
            .filter(|qube| self.bases(&qube.name).contains(&base))
            .collect()
    }
}

pub fn has_template(qube: &Qube) -> bool {
    matches!(qube.class.as_str(), "AppVM" | "DispVM")
}

fn chain<'a>(first: &str, next: impl Fn(&str) -> Option<&'a str>) -> Vec<&'a str> {
    let mut links: Vec<&str> = Vec::new();
    while let Some(link) = next(links.last().copied().unwrap_or(first)) {
        if link == first || links.contains(&link) {
            break;
        }
        links.push(link);
    }
    links
}
