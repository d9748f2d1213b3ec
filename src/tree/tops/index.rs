//! Tops by name and by file, so that many can be enabled without comparing each with every other.

use std::collections::{BTreeSet, HashMap};
use std::path::{Path, PathBuf};

use super::drop_ins::NamedTop;

#[derive(Default)]
pub struct TopIndex {
    tops: Vec<NamedTop>,
    by_name: HashMap<String, Vec<usize>>,
    /// With links resolved.
    by_file: HashMap<PathBuf, Vec<usize>>,
    by_path: HashMap<PathBuf, Vec<usize>>,
}

impl TopIndex {
    pub fn add(&mut self, top: NamedTop) {
        let place = self.tops.len();
        self.by_name
            .entry(top.name.clone())
            .or_default()
            .push(place);
        self.by_path
            .entry(top.path.clone())
            .or_default()
            .push(place);
        if let Some(file) = top.resolved() {
            self.by_file.entry(file).or_default().push(place);
        }
        self.tops.push(top);
    }

    /// Those that have its name in its environment, or are the same file.
    pub fn same_as(&self, top: &NamedTop) -> Vec<&NamedTop> {
        let named = self.by_name.get(&top.name).into_iter().flatten();
        let named = named.filter(|&&place| self.tops[place].saltenv == top.saltenv);
        let linked = top.resolved().and_then(|file| self.by_file.get(&file));
        self.in_order(named.chain(linked.into_iter().flatten()))
            .collect()
    }

    /// Those that have this name or this path.
    pub fn called(&self, name: &str, path: &Path) -> impl Iterator<Item = &NamedTop> {
        let lists = [self.by_name.get(name), self.by_path.get(path)];
        self.in_order(lists.into_iter().flatten().flatten())
    }

    fn in_order<'a>(
        &'a self,
        places: impl Iterator<Item = &'a usize>,
    ) -> impl Iterator<Item = &'a NamedTop> {
        let places = BTreeSet::from_iter(places).into_iter();
        places.map(|&place| &self.tops[place])
    }
}

impl FromIterator<NamedTop> for TopIndex {
    fn from_iter<I: IntoIterator<Item = NamedTop>>(tops: I) -> Self {
        let mut index = Self::default();
        tops.into_iter().for_each(|top| index.add(top));
        index
    }
}
