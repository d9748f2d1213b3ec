//! Answers that travel with a state, so that one with nothing to do takes a single trip.

use std::cell::{Cell, RefCell};
use std::collections::HashMap;
use std::io::Write;

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::{Need, RemoteError, Supplied};
use crate::data::{Map, Value};
use crate::engine::{Supplier, Template};
use crate::tree::{RootEntry, Sha256};

/// Of all the answers for one state. For what does not fit, the agent asks as usual.
const SIZE_LIMIT: usize = 4 << 20;

/// Encoded: a [`Need`], and what the controller would answer to it.
#[derive(Default, Serialize, Deserialize)]
pub struct AnswersAhead(HashMap<Vec<u8>, Vec<u8>>);

impl AnswersAhead {
    /// They come from `supplier`, so they hold nothing that the agent could not have asked for.
    pub fn gather(supplier: &dyn Supplier) -> Self {
        let recorder = AheadRecorder {
            supplier,
            answers: RefCell::default(),
            size: Cell::new(0),
        };
        supplier.ask_ahead(&recorder);
        recorder.answers.into_inner()
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn to(&self, need: &Need) -> Option<Result<Supplied, RemoteError>> {
        if self.is_empty() {
            return None;
        }
        postcard::from_bytes(self.0.get(&postcard::to_stdvec(need).ok()?)?).ok()
    }
}

struct AheadRecorder<'a> {
    supplier: &'a dyn Supplier,
    answers: RefCell<AnswersAhead>,
    size: Cell<usize>,
}

impl AheadRecorder<'_> {
    /// A failure is kept too, or a template that fails would be rendered twice.
    fn record<T: Clone>(
        &self,
        need: Need,
        ask: impl FnOnce() -> Result<T>,
        wrap: fn(T) -> Supplied,
    ) -> Result<T> {
        anyhow::ensure!(
            self.size.get() < SIZE_LIMIT,
            "there is no room for more answers"
        );
        let answer = ask().map(|value| (wrap(value.clone()), value));
        let (kept, value): (Result<Supplied, RemoteError>, _) = match answer {
            Ok((supplied, value)) => (Ok(supplied), Some(value)),
            Err(error) => (Err(error.into()), None),
        };
        let (need, kept) = (postcard::to_stdvec(&need)?, postcard::to_stdvec(&kept)?);
        self.size.set(self.size.get() + need.len() + kept.len());
        if self.size.get() <= SIZE_LIMIT {
            self.answers.borrow_mut().0.insert(need, kept);
        }
        value.ok_or_else(|| anyhow::anyhow!("the agent will be told"))
    }
}

impl Supplier for AheadRecorder<'_> {
    fn stat(&self, url: &str) -> Result<Option<RootEntry>> {
        self.record(
            Need::Stat(url.to_owned()),
            || self.supplier.stat(url),
            Supplied::Stat,
        )
    }

    fn list(&self, url: &str) -> Result<Vec<RootEntry>> {
        self.record(
            Need::List(url.to_owned()),
            || self.supplier.list(url),
            Supplied::List,
        )
    }

    fn fetch(&self, url: &str, sink: &mut dyn Write) -> Result<()> {
        let read = || {
            let mut bytes = Vec::new();
            self.supplier.fetch(url, &mut bytes).map(|()| bytes)
        };
        Ok(sink.write_all(&self.record(
            Need::Fetch(url.to_owned()),
            read,
            Supplied::Contents,
        )?)?)
    }

    fn digest(&self, url: &str) -> Result<Sha256> {
        self.record(
            Need::Digest(url.to_owned()),
            || self.supplier.digest(url),
            Supplied::Digest,
        )
    }

    fn render(&self, template: &Template, variables: &Map) -> Result<String> {
        let need = Need::Render(template.clone(), variables.clone());
        self.record(
            need,
            || self.supplier.render(template, variables),
            Supplied::Rendered,
        )
    }

    fn pillar(&self) -> Result<Map> {
        self.supplier.pillar()
    }

    fn pillar_value(&self, key: &str, delimiter: &str) -> Result<Option<Value>> {
        let need = Need::PillarValue(key.to_owned(), delimiter.to_owned());
        self.record(
            need,
            || self.supplier.pillar_value(key, delimiter),
            Supplied::PillarValue,
        )
    }

    fn report_progress(&self, _: f32) {}
}
