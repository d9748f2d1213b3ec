//! Reading which packages a state or function names.

use anyhow::{Context, Result, bail};

use super::{Packages, Requirement, check_name};
use crate::arguments;
use crate::data::Value;
use crate::data::arguments::FromValue;

arguments! {
    #[derive(Clone, Debug)]
    pub struct Naming {
        pkgs: Option<NamedValues>,
        normalize: bool = true,
    }
}

arguments! {
    #[derive(Clone, Debug, Default)]
    pub struct Versioning {
        version: Option<String>,
        ignore_epoch: Option<bool>,
    }
}

/// A list whose items are `name` or `name: value`.
#[derive(Clone, Debug, Default)]
pub struct NamedValues(pub Vec<(String, Option<String>)>);

impl FromValue for NamedValues {
    const TYPE_NAME: &'static str = "list";

    fn from_value(argument: &str, value: &Value) -> Result<Self> {
        let is_nested = |part: &Value| matches!(part, Value::List(_) | Value::Map(_));
        let mut entries = Vec::new();
        for item in value.one_or_many() {
            let pairs = match item {
                Value::Map(map) => map.iter().collect(),
                name => vec![(name, &Value::Null)],
            };
            for (name, value) in pairs {
                if name.is_null() || is_nested(name) || is_nested(value) {
                    bail!(
                        "Invalidly formatted '{argument}' parameter: {item} is neither a name nor 'name: value'"
                    );
                }
                let value = (!value.is_null()).then(|| value.to_string());
                entries.push((name.to_string(), value));
            }
        }
        Ok(Self(entries))
    }
}

/// One package as the user wrote it.
#[derive(Clone, Debug)]
pub struct WantedPackage {
    pub name: String,
    /// Exact, or a pattern, a comparison or `latest`.
    pub version: Option<String>,
    /// The path or URL of a package file.
    pub source: Option<String>,
    ignore_epoch: Option<bool>,
}

impl Packages {
    /// From `pkgs`, or else from `name` and `version`.
    pub fn wanted(
        &self,
        name: Option<&str>,
        naming: &Naming,
        versioning: &Versioning,
    ) -> Result<Vec<WantedPackage>> {
        let entries: Vec<_> = match &naming.pkgs {
            Some(pkgs) => pkgs.0.clone(),
            None => (name.into_iter().flat_map(|names| names.split(',')))
                .map(|name| (name.to_owned(), versioning.version.clone()))
                .collect(),
        };
        let read = |(name, version): &(String, Option<String>)| {
            // apt and pacman take `NAME=VERSION`.
            let (name, version) = match name.split_once('=') {
                Some((bare, pinned)) if !bare.contains([' ', '(', '<', '>']) => {
                    (bare, Some(pinned))
                }
                _ => (name.as_str(), version.as_deref()),
            };
            let version = version.map(str::trim).filter(|text| !text.is_empty());
            Ok(WantedPackage {
                version: version.map(str::to_owned),
                ignore_epoch: versioning.ignore_epoch,
                ..self.named(name, naming)?
            })
        };
        entries.iter().map(read).collect()
    }

    /// As [`Packages::wanted`], where `sources` may name package files instead.
    pub fn wanted_or_files(
        &self,
        name: Option<&str>,
        naming: &Naming,
        versioning: &Versioning,
        sources: Option<&NamedValues>,
    ) -> Result<Vec<WantedPackage>> {
        let Some(sources) = sources.filter(|sources| !sources.0.is_empty()) else {
            return self.wanted(name, naming, versioning);
        };
        if naming.pkgs.as_ref().is_some_and(|pkgs| !pkgs.0.is_empty()) {
            bail!("Only one of \"pkgs\" and \"sources\" is permitted.");
        }
        let read = |(name, source): &(String, Option<String>)| {
            let source = source.as_ref();
            let source = source.with_context(|| format!("'sources' gives no file for {name}"))?;
            Ok(WantedPackage {
                source: Some(source.trim().to_owned()),
                ..self.named(name, naming)?
            })
        };
        sources.0.iter().map(read).collect()
    }

    fn named(&self, name: &str, naming: &Naming) -> Result<WantedPackage> {
        // A YAML block ends in a newline.
        let name = name.trim();
        check_name(name)?;
        Ok(WantedPackage::new(match naming.normalize {
            true => self.manager.normalize(name),
            false => name,
        }))
    }
}

impl WantedPackage {
    pub fn new(name: &str) -> Self {
        Self {
            name: name.to_owned(),
            version: None,
            source: None,
            ignore_epoch: None,
        }
    }

    /// The same conditions on another package.
    #[must_use]
    pub fn renamed(&self, name: &str) -> Self {
        Self {
            name: name.to_owned(),
            ..self.clone()
        }
    }

    pub fn requirement(&self) -> Result<Option<Requirement>> {
        let version = self.version.as_deref();
        version
            .filter(|&version| version != "latest")
            .map(|text| Requirement::parse(text, self.ignore_epoch))
            .transpose()
    }

    /// As Salt's comments name it: `jq`, `jq=1.6` or `jq>=1.6`.
    pub fn label(&self) -> String {
        match &self.version {
            None => self.name.clone(),
            Some(version) if version.starts_with(['<', '>', '=']) => {
                format!("{}{version}", self.name)
            }
            Some(version) => format!("{}={version}", self.name),
        }
    }
}

pub fn names<'a>(packages: impl IntoIterator<Item = &'a WantedPackage>) -> Vec<&'a str> {
    let packages = packages.into_iter();
    packages.map(|package| package.name.as_str()).collect()
}
