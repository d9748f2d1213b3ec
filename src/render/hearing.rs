//! What a target has told a template, and where that went besides the rendering itself.
//!
//! `load_yaml` and its like parse text while the template runs, so an answer in that text could add
//! keys to the data before [`super::answers`] sees anything.

use std::cell::RefCell;
use std::collections::HashSet;

use crate::data::{ParseError, Value, harmless};

pub type DataParser = fn(&str) -> Result<Value, ParseError>;

/// Of one rendering.
#[derive(Default)]
pub struct Hearing {
    is_twin: bool,
    /// The answers that could be syntax.
    answers: Vec<String>,
    /// What was parsed before the first of those.
    sound_texts: HashSet<String>,
    loads: Vec<(String, DataParser)>,
    /// What expressions have printed since, if it could be syntax.
    pieces: HashSet<String>,
    /// A host name that the template has read, and that other qubes have too.
    shared_name: Option<String>,
    /// The files that it has asked for since.
    paths: Vec<String>,
}

thread_local! {
    /// The outermost first. `None` is a rendering that nobody vets.
    static UNDER_WAY: RefCell<Vec<Option<Hearing>>> = const { RefCell::new(Vec::new()) };
}

fn with_current<T: Default>(work: impl FnOnce(&mut Hearing) -> T) -> T {
    UNDER_WAY.with_borrow_mut(|all| {
        all.last_mut()
            .and_then(Option::as_mut)
            .map(work)
            .unwrap_or_default()
    })
}

/// Takes the hearing off the stack also when a template has panicked.
struct Entry(usize);

impl Entry {
    fn of(hearing: Option<Hearing>) -> Self {
        UNDER_WAY.with_borrow_mut(|all| {
            all.push(hearing);
            Self(all.len() - 1)
        })
    }
}

impl Drop for Entry {
    fn drop(&mut self) {
        UNDER_WAY.with_borrow_mut(|all| all.truncate(self.0));
    }
}

pub fn of<T>(is_twin: bool, render: impl FnOnce() -> T) -> (T, Hearing) {
    let _entry = Entry::of(Some(Hearing {
        is_twin,
        ..Hearing::default()
    }));
    (render(), with_current(std::mem::take))
}

pub fn unheard<T>(render: impl FnOnce() -> T) -> T {
    let _entry = Entry::of(None);
    render()
}

/// A rendering inside another passes its answers on.
pub fn note_answer(untrusted: &Value) {
    match untrusted {
        Value::List(items) => items.iter().for_each(note_answer),
        Value::Map(map) => map.keys().chain(map.values()).for_each(note_answer),
        scalar if harmless::value(scalar) == *scalar && !scalar.to_text().contains(['\'', '"']) => {
        }
        scalar => UNDER_WAY.with_borrow_mut(|all| {
            (all.iter_mut().flatten()).for_each(|hearing| hearing.answers.push(scalar.to_string()));
        }),
    }
}

/// Whether the target has told this rendering something that could be syntax.
pub(super) fn has_answers() -> bool {
    with_current(|hearing| hearing.is_wary())
}

pub fn note_shared_name(name: &str) {
    with_current(|hearing| hearing.shared_name = Some(name.to_owned()));
}

pub fn note_path(path: &str) {
    with_current(|hearing| {
        hearing
            .paths
            .extend(hearing.shared_name.as_ref().map(|_| path.to_owned()))
    });
}

pub(super) fn note_printed(piece: &str) {
    with_current(|hearing| {
        if hearing.is_wary() && harmless::text(piece) != piece {
            hearing.pieces.insert(piece.to_owned());
        }
    });
}

/// Returns whether the text will have to be vetted.
pub fn note_load(text: &str, parser: DataParser) -> bool {
    with_current(|hearing| {
        match hearing.is_wary() {
            true => hearing.loads.push((text.to_owned(), parser)),
            false => drop(hearing.sound_texts.insert(text.to_owned())),
        }
        hearing.is_wary()
    })
}

impl Hearing {
    fn is_wary(&self) -> bool {
        self.is_twin || !self.answers.is_empty()
    }

    pub(super) fn has_loads_in_doubt(&self) -> bool {
        !self.loads.is_empty()
    }

    /// Then the author has asked the target for data.
    fn is_an_answer(&self, text: &str) -> bool {
        self.answers
            .iter()
            .any(|answer| answer.contains(text.trim()))
    }

    /// Whether an answer has changed the shape of some data that also has text of the author's.
    pub(super) fn has_steered_data(&self, twin: &Self) -> bool {
        let texts_of =
            |hearing: &Self| HashSet::<_>::from_iter(hearing.loads.iter().map(|it| it.0.clone()));
        let (real_texts, twin_texts) = (texts_of(self), texts_of(twin));
        let is_new =
            |text: &&String| !real_texts.contains(*text) && !self.sound_texts.contains(*text);
        let mut counterparts = twin.loads.iter().map(|(text, _)| text).filter(is_new);
        let mut differing = self
            .loads
            .iter()
            .filter(|(text, _)| !twin_texts.contains(text));
        differing.any(|(text, parse)| {
            let counterpart = counterparts.next();
            // Another answer can repeat the author's text, but only the author's keeps its syntax.
            let is_asked_for = self.is_an_answer(text)
                && counterpart.is_none_or(|ours| harmless::text(ours) == *ours);
            let (false, Ok(untrusted)) = (is_asked_for, parse(text)) else {
                return false;
            };
            let agrees =
                |text: &str| parse(text).is_ok_and(|data| harmless::agrees(&untrusted, &data));
            let is_all_answer = |ours: &str| *ours == harmless::text(text);
            // A template that parses an answer may fail on a harmless one, or take another branch.
            let by_pieces = || match self.without_answers(text, twin) {
                harmless if harmless == *text => counterpart.is_none(),
                harmless => agrees(&harmless),
            };
            !(counterpart.is_some_and(|ours| is_all_answer(ours) || agrees(ours)) || by_pieces())
        })
    }

    /// What the twin printed too is the author's.
    fn without_answers(&self, text: &str, twin: &Self) -> String {
        let lines = self
            .answers
            .iter()
            .flat_map(|answer| answer.lines())
            .map(str::trim);
        let printed = self.pieces.difference(&twin.pieces).map(String::as_str);
        let mut pieces = Vec::from_iter(printed.chain(lines));
        pieces.sort_by_key(|piece| (std::cmp::Reverse(piece.len()), *piece));
        let replace = |text: String, piece: &str| match harmless::text(piece) {
            harmless if harmless == piece => text,
            harmless => text.replace(piece, &harmless),
        };
        pieces.into_iter().fold(text.to_owned(), replace)
    }

    /// The shared host name, if the template has put it into the path of a file. `printed` is what
    /// its expressions gave, each after the text before it.
    pub(super) fn shared_name_in_path<'t>(
        &self,
        template: &str,
        printed: impl Iterator<Item = (&'t str, &'t str)>,
    ) -> Option<&str> {
        let name = self.shared_name.as_deref()?;
        let has_name = |text: &str| {
            text.split(|it: char| !it.is_alphanumeric())
                .any(|word| word == name)
        };
        let is_built = |path: &str| {
            let mut parts = path.split('/').filter(|part| has_name(part));
            parts.any(|part| part == name || !template.contains(part))
        };
        let mut in_urls = printed.filter_map(|(before, piece)| {
            let word = before.rsplit(char::is_whitespace).next()?;
            let is_url = piece.starts_with("salt://") && !piece.contains(char::is_whitespace);
            (is_url || word.contains("salt://")).then_some(piece)
        });
        (in_urls.any(is_built) || self.paths.iter().any(|path| is_built(path))).then_some(name)
    }
}
