//! What a plan shows of a file, where Salt's `changes` has no text.

use std::path::Path;

use crate::engine::FilePreview;
use crate::system::files::disclosure::{Disclosure, FileSecrecy, preview_of};
use crate::system::files::document::Document;
use crate::system::files::{shown, text};

/// `start` is the start of its contents, where that is at hand.
pub fn of_new_file(
    path: &Path,
    start: Option<&[u8]>,
    secrecy: FileSecrecy,
    disclosure: Disclosure,
) -> FilePreview {
    FilePreview {
        path: shown(path),
        is_new: true,
        text: disclosure.show(secrecy, || {
            start.map_or("<not fetched>".to_owned(), preview_of)
        }),
    }
}

pub fn of_edit(document: &Document, edited: &str, disclosure: Disclosure) -> FilePreview {
    if !document.exists {
        return of_new_file(
            &document.path,
            Some(edited.as_bytes()),
            document.secrecy,
            disclosure,
        );
    }
    FilePreview {
        path: shown(&document.path),
        is_new: false,
        text: disclosure.show(document.secrecy, || text::diff(&document.text, edited)),
    }
}
