//! Where a file's contents come from: the state roots, this machine or the web.

mod cache;
mod hashes;
mod local;
mod options;
mod signature;
mod sinks;

use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::rc::Rc;

use anyhow::{Context, Result, bail};

pub use self::cache::{cache_directory, place_in_cache};
pub use self::options::{Fetching, TemplateLanguage, Templating};
pub use self::signature::Signing;
use self::sinks::{Bounded, Hashing};
use crate::data::{Map, Value};
use crate::system::checksum::{Algorithm, Checksum, Hasher};
use crate::system::disk::{self, LastLink};
use crate::system::download::{self, Client};
use crate::system::files::mode::mode_of;
use crate::system::files::planned::{Planned, PlannedFiles, not_known_yet};
use crate::system::paths;

/// The machine that fetches. A `url` is a `salt://` URL that its running call names.
pub trait SourceHost {
    /// Salt's `__opts__`.
    fn options(&self) -> &Map;
    /// Empty in a real run.
    fn planned_files(&self) -> Rc<PlannedFiles>;
    /// A directory counts too.
    fn has_in_roots(&self, url: &str) -> Result<bool>;
    fn file_in_roots(&self, url: &str) -> Result<Option<SourceFacts>>;
    fn fetch_from_roots(&self, url: &str, sink: &mut dyn Write) -> Result<()>;
    /// SHA-256.
    fn digest_in_roots(&self, url: &str) -> Result<[u8; 32]>;
    fn render_from_roots(&self, url: &str, variables: &Map) -> Result<String>;
    /// Renders text that this machine has: `contents`, a file of its own or a download.
    fn render_own_text(&self, text: String, variables: &Map) -> Result<String>;
}

/// For what has to be in memory as a whole: templates, scripts, lists of hashes or keys.
const READ_LIMIT: usize = 64 << 20;

enum Location {
    Roots(String),
    Local(PathBuf),
    Web(String),
}

pub struct FileSource<'a> {
    host: &'a dyn SourceHost,
    fetching: Fetching,
    signing: Signing,
    location: Location,
    /// As written, less any password.
    pub shown: String,
    source_hash: Option<String>,
}

/// What is known of a source without fetching it.
pub struct SourceFacts {
    pub size: Option<u64>,
    pub mode: Option<u32>,
}

impl<'a> FileSource<'a> {
    pub fn new(host: &'a dyn SourceHost, text: &str) -> Result<Self> {
        let shown = match text.starts_with("salt://") {
            true => text.to_owned(),
            false => download::redact(text),
        };
        let location = match text.split_once("://") {
            Some(("salt", _)) => Location::Roots(text.to_owned()),
            Some(("file", path)) => Location::Local(path.into()),
            Some(_) if download::is_web_url(text) => Location::Web(text.to_owned()),
            Some((scheme, _)) if !scheme.contains('/') => {
                bail!("Cannot fetch {shown}: a source is a path or a salt, file, http or https URL")
            }
            _ => Location::Local(paths::expand_user(text).into()),
        };
        Ok(Self {
            host,
            fetching: Fetching::default(),
            signing: Signing::default(),
            location,
            shown,
            source_hash: None,
        })
    }

    #[must_use]
    pub fn fetching(self, fetching: &Fetching) -> Self {
        Self {
            fetching: fetching.clone(),
            ..self
        }
    }

    #[must_use]
    pub fn signing(self, signing: &Signing) -> Self {
        Self {
            signing: signing.clone(),
            ..self
        }
    }

    /// A hash, or the path or URL of a file of hashes.
    #[must_use]
    pub fn with_hash(self, source_hash: Option<String>) -> Self {
        Self {
            source_hash,
            ..self
        }
    }

    pub fn has_hash(&self) -> bool {
        self.source_hash.is_some()
    }

    /// From `source` and `source_hash`. Of a list, the first that exists.
    pub fn choose(
        host: &'a dyn SourceHost,
        source: &Value,
        source_hash: Option<&Value>,
        fetching: &Fetching,
    ) -> Result<Self> {
        let candidate = |entry: &Value| -> Result<Self> {
            // An entry may carry its own hash: `- URL: HASH`.
            let (text, own_hash) = match entry.as_map().and_then(|entry| entry.iter().next()) {
                Some((text, hash)) => (text, Some(hash).filter(|hash| hash.is_true())),
                None => (entry, None),
            };
            let source_hash = own_hash.or(source_hash.filter(|hash| hash.is_true()));
            Ok(Self::new(host, &text.to_string())?
                .fetching(fetching)
                .with_hash(source_hash.map(Value::to_string)))
        };
        let Some(entries) = source.as_list() else {
            return candidate(source);
        };
        let mut refusals = String::new();
        for entry in entries {
            let source = candidate(entry)?;
            let exists = match &source.location {
                Location::Roots(url) => host.has_in_roots(url)?,
                Location::Local(path) => {
                    host.planned_files().kind(path, LastLink::Follow)?.is_some()
                }
                Location::Web(url) => {
                    let probed = source.client().probe(url);
                    probed
                        .map_err(|cause| refusals += &format!("\n{cause:#}"))
                        .is_ok()
                }
            };
            if exists {
                return Ok(source);
            }
        }
        let error = anyhow::anyhow!("none of the specified sources were found{refusals}");
        Err(host.planned_files().excuse(error, &["environ"]))
    }

    /// `None` when it is no file. A server is not asked.
    pub fn find(&self) -> Result<Option<SourceFacts>> {
        Ok(match &self.location {
            Location::Roots(url) => self.host.file_in_roots(url)?,
            Location::Local(path) => match self.planned() {
                Some(Planned::File { contents, .. }) => Some(SourceFacts {
                    size: contents.map(|bytes| bytes.len() as u64),
                    mode: None,
                }),
                Some(Planned::Unknown) => return Err(not_known_yet(path)),
                Some(_) => None,
                None => {
                    let file = disk::look(path, LastLink::Follow)?.filter(|found| found.is_file());
                    file.map(|file| SourceFacts {
                        size: Some(file.len()),
                        mode: Some(mode_of(&file)),
                    })
                }
            },
            Location::Web(_) => Some(SourceFacts {
                size: None,
                mode: None,
            }),
        })
    }

    /// Like [`Self::find`], with Salt's words for one that is missing.
    pub fn require(&self, saltenv: &str) -> Result<SourceFacts> {
        let found = self.find()?;
        if let (None, Location::Local(path)) = (&found, &self.location) {
            self.host.planned_files().doubt_absence(path)?;
        }
        found.with_context(|| match &self.location {
            Location::Local(path) => format!("Local file source {} does not exist", path.display()),
            _ => format!(
                "Source file {} not found in saltenv '{saltenv}'",
                self.shown
            ),
        })
    }

    pub fn local_path(&self) -> Option<&Path> {
        match &self.location {
            Location::Local(path) => Some(path),
            _ => None,
        }
    }

    pub fn is_on_the_web(&self) -> bool {
        matches!(self.location, Location::Web(_))
    }

    /// The last part of its path.
    pub fn file_name(&self) -> &str {
        let path = match self.location {
            Location::Local(_) => &self.shown,
            _ => self.shown.split(['?', '#']).next().unwrap_or_default(),
        };
        path.rsplit('/').next().unwrap_or_default()
    }

    pub fn is_in_the_roots(&self) -> bool {
        matches!(self.location, Location::Roots(_))
    }

    /// Its actual checksum, where that can be had without a transfer.
    pub fn checksum(&self) -> Result<Option<Checksum>> {
        let algorithm = Algorithm::Sha256;
        Ok(match &self.location {
            Location::Roots(url) => Some(Checksum {
                algorithm,
                digest: self.host.digest_in_roots(url)?.into(),
            }),
            Location::Local(_) => {
                let mut hasher = algorithm.hasher();
                self.copy_to(&mut hasher, None)?;
                Some(hasher.finish())
            }
            Location::Web(_) => None,
        })
    }

    /// Streams it. After an error, what reached `sink` must be thrown away.
    pub fn copy_to(&self, sink: &mut dyn Write, demanded: Option<&Checksum>) -> Result<()> {
        let mut sink = Hashing {
            sink,
            hasher: demanded.map(|demanded| demanded.algorithm.hasher()),
        };
        match &self.location {
            Location::Roots(url) => self.host.fetch_from_roots(url, &mut sink)?,
            Location::Local(path) => match self.planned() {
                Some(Planned::File {
                    contents: Some(bytes),
                    ..
                }) => sink.write_all(&bytes)?,
                Some(_) => return Err(not_known_yet(path)),
                None => {
                    let mut file = disk::open_to_read(path)
                        .with_context(|| format!("cannot read {}", self.shown))?;
                    io::copy(&mut file, &mut sink)?;
                }
            },
            Location::Web(url) => {
                // The proxy may be named by an earlier state.
                let excuse = |error| self.host.planned_files().excuse(error, &["environ"]);
                self.client().fetch(url, &mut sink).map_err(excuse)?;
            }
        }
        match demanded.zip(sink.hasher.map(Hasher::finish)) {
            Some((demanded, actual)) if *demanded != actual => bail!(
                "Specified {} checksum for {} ({}) does not match actual checksum ({})",
                demanded.algorithm.name(),
                self.shown,
                demanded.hex(),
                actual.hex()
            ),
            _ => Ok(()),
        }
    }

    pub fn read(&self, demanded: Option<&Checksum>) -> Result<Vec<u8>> {
        let mut whole = Bounded(Vec::new());
        self.copy_to(&mut whole, demanded)?;
        Ok(whole.0)
    }

    /// Renders it as Jinja.
    pub fn render(&self, variables: &Map, demanded: Option<&Checksum>) -> Result<String> {
        if let Location::Roots(url) = &self.location {
            if demanded.is_some() {
                self.copy_to(&mut io::sink(), demanded)?;
            }
            return self.host.render_from_roots(url, variables);
        }
        let text = String::from_utf8(self.read(demanded)?)
            .with_context(|| format!("The template {} is not UTF-8", self.shown))?;
        self.host.render_own_text(text, variables)
    }

    fn client(&self) -> Client {
        let options = self.host.options();
        let option = |name| options.get(name).filter(|value| value.is_true());
        let login = option("proxy_username").zip(option("proxy_password"));
        let login = login.map_or(String::new(), |(user, password)| {
            let escaped =
                |part: &Value| download::escape(&part.to_string(), u8::is_ascii_alphanumeric);
            format!("{}:{}@", escaped(user), escaped(password))
        });
        let proxy = option("proxy_host").zip(option("proxy_port"));
        Client {
            verifies_certificates: self.fetching.verify_ssl != Some(false),
            proxy: proxy.map(|(host, port)| format!("http://{login}{host}:{port}")),
        }
    }
}
