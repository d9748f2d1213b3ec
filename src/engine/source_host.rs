//! Lets the mechanisms of `system` read the `salt://` files that the running call names.

use std::io::Write;

use anyhow::Result;

use super::{Machine, Template};
use crate::data::Map;
use crate::system::source::{SourceFacts, SourceHost};
use crate::tree::EntryKind;

impl SourceHost for Machine<'_> {
    fn options(&self) -> &Map {
        &self.config().opts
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
