//! Which of a user's modules a call needs. A target is sent no others, since they are for other qubes.

use std::collections::BTreeSet;

use super::sources::{ModuleKind, ModuleSource, Sources, module_of};

const TABLES: [(&str, ModuleKind); 3] = [
    ("__salt__", ModuleKind::Modules),
    ("__states__", ModuleKind::States),
    ("__utils__", ModuleKind::Utils),
];

impl Sources {
    /// Those that could define `function`, all of the kind if that is empty, and what they use.
    pub fn needed_for(&self, kind: ModuleKind, function: &str, is_built_in: bool) -> Self {
        let mut needed = BTreeSet::new();
        self.gather(&mut needed, &|source| {
            source.kind == kind
                && (function.is_empty() || self.may_be(source, function, is_built_in))
        });
        self.with_files(
            needed
                .into_iter()
                .map(|at| self.files[at].clone())
                .collect(),
        )
    }

    /// Takes in those of `more` that are new, and returns them.
    pub fn absorb(&mut self, more: Self) -> Self {
        let is_new = |new: &ModuleSource| {
            !self
                .files
                .iter()
                .any(|it| (it.kind, &it.file) == (new.kind, &new.file))
        };
        let new = self.with_files(more.files.into_iter().filter(is_new).collect());
        self.files.extend(new.files.iter().cloned());
        new
    }

    pub fn is_empty(&self) -> bool {
        self.files.is_empty()
    }

    fn may_be(&self, source: &ModuleSource, function: &str, is_built_in: bool) -> bool {
        let is_named = |it: &ModuleSource| {
            it.kind == source.kind && it.names.iter().any(|name| name == module_of(function))
        };
        is_named(source)
            || (!is_built_in && !self.files.iter().any(is_named) && computes_its_name(source))
    }

    fn gather(&self, needed: &mut BTreeSet<usize>, is_wanted: &dyn Fn(&ModuleSource) -> bool) {
        let mut unread =
            Vec::from_iter((0..self.files.len()).filter(|&at| is_wanted(&self.files[at])));
        needed.extend(&unread);
        while let Some(user) = unread.pop().map(|at| &self.files[at]) {
            let uses = Uses::of(user);
            for (at, source) in self.files.iter().enumerate() {
                if !needed.contains(&at) && uses.may_reach(source) {
                    needed.insert(at);
                    unread.push(at);
                }
            }
        }
    }
}

/// What can be told from one file's text.
struct Uses<'a> {
    user: &'a ModuleSource,
    text: std::borrow::Cow<'a, str>,
    imported: BTreeSet<String>,
    /// It looks up functions of these kinds by names that it works out.
    any_of: Vec<ModuleKind>,
}

impl<'a> Uses<'a> {
    fn of(user: &'a ModuleSource) -> Self {
        let text = String::from_utf8_lossy(&user.text);
        let is_import = |line: &&str| words(line).any(|word| word == "import");
        let joined = text.replace("\\\n", " ");
        let imported = joined
            .lines()
            .filter(is_import)
            .flat_map(words)
            .map(str::to_owned)
            .collect();
        let is_computed = |table: &str| {
            let mut places = text.match_indices(table).map(|(at, _)| text.split_at(at));
            places.any(|(before, rest)| !is_literal_lookup(before, &rest[table.len()..]))
        };
        let mut any_of =
            Vec::from_iter(TABLES.iter().filter(|it| is_computed(it.0)).map(|it| it.1));
        if text.contains("import_module") || text.contains("__import__") {
            any_of.extend([user.kind, ModuleKind::Utils]);
        }
        Self {
            user,
            text,
            imported,
            any_of,
        }
    }

    fn may_reach(&self, source: &ModuleSource) -> bool {
        let (own_name, is_neighbour) = (&source.names[0], source.kind == self.user.kind);
        let is_importable = is_neighbour || source.kind == ModuleKind::Utils;
        let is_in_table = TABLES
            .iter()
            .any(|(table, kind)| *kind == source.kind && self.text.contains(table));
        self.any_of.contains(&source.kind)
            || (is_neighbour && *own_name == self.user.names[0])
            || (is_importable && self.imported.contains(own_name))
            || (is_in_table
                && (computes_its_name(source)
                    || source
                        .names
                        .iter()
                        .any(|name| names_function(&self.text, name))))
    }
}

fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|it: char| !it.is_alphanumeric() && it != '_')
}

fn names_function(text: &str, module: &str) -> bool {
    ["'", "\""]
        .iter()
        .any(|quote| text.contains(&format!("{quote}{module}.")))
}

/// `TABLE['module.function']`, `TABLE.get('module.function')` or `'module.function' in TABLE`.
fn is_literal_lookup(before: &str, after: &str) -> bool {
    let Some(key) = after.strip_prefix('[').or(after.strip_prefix(".get(")) else {
        let key = before.strip_suffix(" in ").unwrap_or_default();
        return key.trim_end_matches(" not").ends_with(['\'', '"']);
    };
    let key = key
        .trim_start()
        .trim_start_matches('f')
        .strip_prefix(['\'', '"']);
    let module = key.and_then(|key| key.split_once('.'));
    module.is_some_and(|(module, _)| words(module).count() == 1)
}

/// Whether `__virtual__` may give it a name that does not stand in its text.
fn computes_its_name(source: &ModuleSource) -> bool {
    const PLAIN: [&str; 5] = ["True", "None", "__virtualname__", "'", "\""];
    let (text, mut is_in_virtual) = (String::from_utf8_lossy(&source.text), false);
    text.lines().any(|line| {
        if line.starts_with(|first: char| !first.is_whitespace() && first != '#') {
            is_in_virtual = line.starts_with("def __virtual__");
        }
        let value = match line.trim().split_once('=') {
            Some((name, value)) if name.trim() == "__virtualname__" => Some(value),
            _ => line
                .split_once("return ")
                .filter(|_| is_in_virtual)
                .map(|it| it.1),
        };
        value
            .map(|value| value.trim_matches([' ', '(']))
            .is_some_and(|value| {
                let is_refusal = value.is_empty() || value.starts_with("False");
                !is_refusal
                    && (value.contains(['+', '%', '{', '('])
                        || !PLAIN.iter().any(|it| value.starts_with(it)))
            })
    })
}
