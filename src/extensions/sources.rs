//! The text of a user's modules, and what can be told about them without running them.

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};

use crate::data::Value;
use crate::tree::{Config, Files, extensions};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum ModuleKind {
    Modules,
    States,
    Grains,
    /// Only for the others to import.
    Utils,
}

impl ModuleKind {
    pub fn name(self) -> &'static str {
        match self {
            Self::Modules => "modules",
            Self::States => "states",
            Self::Grains => "grains",
            Self::Utils => "utils",
        }
    }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct ModuleSource {
    pub kind: ModuleKind,
    /// Relative to its kind's directory.
    pub file: String,
    /// Its path in dom0.
    origin: String,
    /// Its file's name, then the names that it visibly gives itself.
    pub names: Vec<String>,
    pub text: Vec<u8>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Sources {
    pub(super) files: Vec<ModuleSource>,
    /// Why they could not all be read. It is raised only where a module is wanted, so that
    /// `doctor` and `top.*` still work.
    fault: Option<String>,
}

impl Sources {
    pub fn read(files: &dyn Files, config: &Config) -> Self {
        let mut sources = Self::default();
        for kind in [
            ModuleKind::Modules,
            ModuleKind::States,
            ModuleKind::Grains,
            ModuleKind::Utils,
        ] {
            if let Err(error) = sources.add(files, config, kind) {
                sources.fault = Some(format!("a module of your own is unreadable: {error:#}"));
            }
        }
        sources
    }

    fn add(&mut self, files: &dyn Files, config: &Config, kind: ModuleKind) -> Result<()> {
        for found in extensions::find(files, config, kind.name())? {
            let origin = files.origin(&found.saltenv, &found.path);
            let text = files.read(&found.saltenv, &found.path)?;
            let text = text.with_context(|| format!("{origin} has just been removed"))?;
            let mut names = vec![found.module().to_owned()];
            names.extend(virtual_names(&String::from_utf8_lossy(&text)));
            self.files.push(ModuleSource {
                kind,
                file: found.file,
                origin,
                names,
                text,
            });
        }
        Ok(())
    }

    pub(super) fn with_files(&self, files: Vec<ModuleSource>) -> Self {
        let fault = self.fault.clone();
        Self { files, fault }
    }

    pub fn fault(&self) -> Option<&str> {
        self.fault.as_deref()
    }

    fn of(&self, kind: ModuleKind) -> impl Iterator<Item = &ModuleSource> {
        self.files.iter().filter(move |source| source.kind == kind)
    }

    pub fn names(&self, kind: ModuleKind) -> impl Iterator<Item = &str> {
        self.of(kind)
            .flat_map(|source| &source.names)
            .map(String::as_str)
    }

    pub fn has(&self, kind: ModuleKind) -> bool {
        self.of(kind).next().is_some()
    }

    /// Whether Python must be asked about `module.function`. A name that `__virtual__` computes
    /// is looked for only where nothing is built in.
    pub fn may_define(&self, kind: ModuleKind, function: &str, is_built_in: bool) -> bool {
        let module = module_of(function);
        self.of(kind).any(|source| {
            source.names.iter().any(|name| name == module)
                || (!is_built_in && source.mentions("__virtual__"))
        })
    }

    pub fn mention(&self, word: &str) -> bool {
        self.files.iter().any(|source| source.mentions(word))
    }

    /// The `salt://` URLs that stand in the modules' text. Of one that is completed at run time,
    /// the directory counts, unless that is a whole root.
    pub fn urls(&self) -> Vec<String> {
        let in_source = |source: &ModuleSource| urls_in(&String::from_utf8_lossy(&source.text));
        self.files.iter().flat_map(in_source).collect()
    }

    pub(super) fn origins(&self, kind: ModuleKind) -> String {
        let origins: Vec<_> = self.of(kind).map(|source| &*source.origin).collect();
        origins.join(", ")
    }

    /// As `runner.py` takes them.
    pub(super) fn to_value(&self) -> Value {
        let fields = |source: &ModuleSource| -> Vec<Value> {
            vec![
                source.kind.name().into(),
                (&source.file).into(),
                (&source.origin).into(),
                source.names.clone().into(),
                Value::Bytes(source.text.clone()),
            ]
        };
        self.files.iter().map(fields).collect()
    }
}

impl ModuleSource {
    fn mentions(&self, word: &str) -> bool {
        String::from_utf8_lossy(&self.text).contains(word)
    }
}

pub(super) fn module_of(function: &str) -> &str {
    function.split('.').next().unwrap_or(function)
}

/// The quoted words that `__virtualname__` and `__virtual_aliases__` are set to, and that stand
/// in a `return` of `__virtual__`.
fn virtual_names(text: &str) -> Vec<String> {
    let mut names = Vec::new();
    let mut is_in_virtual = false;
    for line in text.trim_start_matches('\u{feff}').lines() {
        if line.starts_with(|first: char| !first.is_whitespace() && first != '#') {
            is_in_virtual = line.starts_with("def __virtual__");
        }
        if line.trim_start().starts_with("__virtual") || (is_in_virtual && line.contains("return"))
        {
            let quoted = line.split(['"', '\'']).skip(1).step_by(2);
            names.extend(quoted.map(str::to_owned));
        }
    }
    names
}

fn urls_in(text: &str) -> Vec<String> {
    let path_of = |rest: &str| {
        let literal = rest.split(['"', '\'', ' ', '\n']).next()?;
        let path = match literal.split_once(['{', '%']) {
            Some((fixed, _)) => fixed.rsplit_once('/')?.0,
            None => literal,
        };
        let is_root = path.split('?').next()?.trim_matches('/').is_empty();
        (!is_root).then(|| format!("salt://{path}"))
    };
    text.split("salt://").skip(1).filter_map(path_of).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_names_that_a_module_gives_itself_are_found() {
        let text = "__virtualname__ = 'one'\r\ndef __virtual__():\n\n    return \"two\"\n\
                    def other():\n    return 'file'\n";
        assert_eq!(virtual_names(text), ["one", "two"]);
    }

    #[test]
    fn a_url_never_stands_for_a_whole_root() {
        let text = "'salt://a/b' f\"salt://c/{x}\" 'salt://' + x, 'salt://%s' 'salt:///?saltenv=u'";
        assert_eq!(urls_in(text), ["salt://a/b", "salt://c"]);
    }
}
