//! The one minijinja environment of the process, and the templates that it has been given.

use std::collections::{BTreeSet, HashMap};
use std::ops::Range;
use std::sync::{Arc, LazyLock, Mutex, MutexGuard, PoisonError};

use minijinja::machinery::{self, Token};
use minijinja::syntax::SyntaxConfig;
use minijinja::{AutoEscape, Environment};

use super::options::JinjaOptions;
use super::{hooks, rewrite};
use crate::data::limits::{MAX_TEMPLATE_RECURSION, MAX_TEMPLATE_STEPS};
use crate::render::SourceError;

/// A template is known by all that decides its meaning, so a file that changes, or has another
/// content in another environment, is never mistaken for one compiled earlier.
#[derive(PartialEq, Eq, Hash)]
pub struct OriginalTemplate {
    pub origin: String,
    pub text: String,
    header: Option<Range<usize>>,
    options: JinjaOptions,
}

impl OriginalTemplate {
    /// Every name in its tags, and so every variable that it can read.
    pub fn names(&self) -> Option<BTreeSet<String>> {
        let mut names = BTreeSet::new();
        for token in machinery::tokenize(&self.text, false, self.options.syntax().ok()?) {
            if let (Token::Ident(name), _) = token.ok()? {
                names.insert(name.to_owned());
            }
        }
        Some(names)
    }
}

/// To minijinja, a template's name is its place in `rewritten`.
#[derive(Default)]
struct Registry {
    places: HashMap<Arc<OriginalTemplate>, usize, foldhash::fast::RandomState>,
    rewritten: Vec<(Arc<OriginalTemplate>, String)>,
}

fn registry() -> MutexGuard<'static, Registry> {
    static REGISTRY: LazyLock<Mutex<Registry>> = LazyLock::new(Mutex::default);
    REGISTRY.lock().unwrap_or_else(PoisonError::into_inner)
}

pub fn shared() -> &'static Environment<'static> {
    static ENGINE: LazyLock<Environment> = LazyLock::new(build);
    &ENGINE
}

fn build() -> Environment<'static> {
    let mut engine = Environment::empty();
    engine.set_debug(false);
    engine.set_fuel(Some(MAX_TEMPLATE_STEPS));
    engine.set_recursion_limit(MAX_TEMPLATE_RECURSION);
    engine.set_auto_escape_callback(|_| AutoEscape::None);
    engine.set_syntax(rewritten_syntax());
    engine.set_loader(|name| {
        let registry = registry();
        let entry = name
            .parse()
            .ok()
            .and_then(|place: usize| registry.rewritten.get(place));
        Ok(entry.map(|(_, rewritten)| rewritten.clone()))
    });
    hooks::install(&mut engine);
    engine
}

/// The rewriter has already applied the user's white space rules.
pub fn rewritten_syntax() -> SyntaxConfig {
    SyntaxConfig::builder()
        .keep_trailing_newline(true)
        .build()
        .unwrap_or_default()
}

/// The name under which the engine will find this template. `header` is its `#jinja2:` line.
pub fn register(
    origin: &str,
    text: &str,
    header: Option<Range<usize>>,
    options: &JinjaOptions,
) -> Result<String, SourceError> {
    let original = Arc::new(OriginalTemplate {
        origin: origin.to_owned(),
        text: text.to_owned(),
        header: header.clone(),
        options: options.clone(),
    });
    if let Some(place) = registry().places.get(&original) {
        return Ok(place.to_string());
    }
    let rewritten = match header {
        Some(header) => rewrite::rewrite_without_line(text, header, options),
        None => rewrite::rewrite(text, options),
    };
    let rewritten = rewritten.map_err(|fault| SourceError::new(origin, text, fault))?;
    let mut registry = registry();
    let place = registry.rewritten.len();
    registry.places.insert(original.clone(), place);
    registry.rewritten.push((original, rewritten));
    Ok(place.to_string())
}

pub fn original(name: &str) -> Option<Arc<OriginalTemplate>> {
    let place: usize = name.parse().ok()?;
    Some(registry().rewritten.get(place)?.0.clone())
}
