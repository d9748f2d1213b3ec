//! `/etc/salt/minion` and `minion.d`.

mod defaults;
mod read;

use std::fs;
use std::path::{self, Path, PathBuf};

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};

use crate::data::{Map, Value};
use crate::map;
use crate::system::glob;
pub use read::read_mapping;

const SYSTEM_DIRECTORY: &str = "/etc/salt";
const HOSTNAME_OPTION: &str = "hostname_from_dom0";

/// What the command line says about configuration.
#[derive(Clone, Debug, Default)]
pub struct ConfigOverrides {
    pub config_dir: Option<PathBuf>,
    pub id: Option<String>,
    pub file_root: Option<PathBuf>,
    pub pillar_root: Option<PathBuf>,
    /// Read `master` and `master.d`, as salt-ssh does, and not `minion`.
    pub is_master: bool,
    /// Plain options such as `state_output`, which win over the files.
    pub options: Map,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Config {
    pub id: String,
    /// Salt's `opts`, with defaults filled in.
    pub opts: Map,
}

impl Config {
    pub fn load(overrides: &ConfigOverrides) -> Result<Self> {
        let chosen = overrides.config_dir.clone();
        let chosen = chosen.or_else(|| std::env::var_os("SALT_CONFIG_DIR").map(PathBuf::from));
        let Some(directory) = chosen else {
            return Self::load_from(Path::new(SYSTEM_DIRECTORY), true, overrides);
        };
        ensure!(
            directory.is_dir(),
            "the configuration directory {} does not exist",
            directory.display()
        );
        Self::load_from(&path::absolute(directory)?, false, overrides)
    }

    fn load_from(directory: &Path, is_system: bool, overrides: &ConfigOverrides) -> Result<Self> {
        let main_file = directory.join(if overrides.is_master {
            "master"
        } else {
            "minion"
        });
        let main = read_mapping(&main_file)?.unwrap_or_default();
        let lacks_stock_files = is_system
            && !overrides.is_master
            && !main.contains("file_roots")
            && !directory.join("minion.d/f_defaults.conf").exists();
        let mut first_drop_in = Map::new();
        if lacks_stock_files {
            // In place of the stock drop-ins, so that a user's own add to them as on any dom0.
            first_drop_in = defaults::qubes();
            first_drop_in.retain(|key, _| main.lookup(key).is_none());
        }

        let mut opts = defaults::salt();
        let (configured, files) = read::with_includes(&main_file, main, first_drop_in)?;
        opts.extend(configured);
        opts.extend(&overrides.options);
        opts.insert("conf_file", text_of(&main_file));
        for (option, root) in [
            ("file_roots", &overrides.file_root),
            ("pillar_roots", &overrides.pillar_root),
        ] {
            let roots = match root {
                Some(root) => map! { "base" => vec![text_of(&path::absolute(root)?)] },
                None => expand_roots(opts.get(option)).with_context(|| {
                    let is_wrong = |roots: &Value| expand_roots(Some(roots)).is_err();
                    let place = read::place_of(option, &files, is_wrong);
                    let place = place.unwrap_or_else(|| text_of(directory));
                    format!("'{option}' in {place} is not usable")
                })?,
            };
            opts.insert(option, roots);
        }

        let mut config = Self {
            id: String::new(),
            opts,
        };
        config.derive_options();
        let id = overrides.id.clone().or_else(|| config.text("id"));
        let id = id.or_else(|| config.remembered_id());
        config.set_id(&id.unwrap_or_else(|| config.default_id()));
        Ok(config)
    }

    fn derive_options(&mut self) {
        if let (None, Some(old_name)) = (self.text("saltenv"), self.text("environment")) {
            self.opts.insert("saltenv", old_name);
        }
        let cachedir = self.below_root_dir(&self.text("cachedir").unwrap_or_default());
        let extensions = match self.text("extension_modules") {
            Some(configured) => self.below_root_dir(&configured),
            None => cachedir.join("extmods"),
        };
        self.opts.insert("cachedir", text_of(&cachedir));
        self.opts.insert("extension_modules", text_of(&extensions));
    }

    fn below_root_dir(&self, path: &str) -> PathBuf {
        let root = PathBuf::from(self.text("root_dir").unwrap_or_else(|| "/".to_owned()));
        if Path::new(path).starts_with(&root) {
            return path.into();
        }
        root.join(path.trim_start_matches('/'))
    }

    fn remembered_id(&self) -> Option<String> {
        let text = fs::read_to_string(self.below_root_dir("/etc/salt/minion_id")).ok()?;
        let id = text.trim_start_matches('\u{feff}').lines().next()?.trim();
        (!id.is_empty() && id != "localhost").then(|| id.to_owned())
    }

    fn default_id(&self) -> String {
        if self.is_qubes() {
            return "dom0".to_owned();
        }
        let name = nix::unistd::gethostname().unwrap_or_else(|_| "localhost".into());
        name.to_string_lossy().into_owned()
    }

    fn set_id(&mut self, id: &str) {
        id.clone_into(&mut self.id);
        self.opts.insert("id", id);
    }

    /// The same configuration under a qube's name, for rendering its pillar and top in dom0.
    #[must_use]
    pub fn with_id(&self, id: &str) -> Self {
        let mut config = self.clone();
        if id != self.id {
            config.set_id(id);
            config.set_hostname(Some(id));
        }
        config
    }

    /// What the grains that name a qube must say; `None` for a machine that names itself.
    pub fn hostname_from_dom0(&self) -> Option<String> {
        self.text(HOSTNAME_OPTION)
    }

    pub fn set_hostname(&mut self, hostname: Option<&str>) {
        self.opts.insert(HOSTNAME_OPTION, hostname);
    }

    /// What a qube's disposable and the qube itself may know: the options that compiling and
    /// running need, and nothing that is dom0's own, such as its static grains or a password.
    #[must_use]
    pub fn for_qube(&self, id: &str) -> Self {
        let mut opts = defaults::salt();
        for option in defaults::SHARED_WITH_QUBES {
            if let Some(value) = self.opts.get(option) {
                opts.insert(*option, value);
            }
        }
        let mut config = Self {
            id: String::new(),
            opts,
        };
        config.derive_options();
        config.set_id(id);
        config.set_hostname(Some(id));
        config
    }

    /// An option that is set to something; `None`, `False` and `''` are not.
    pub fn text(&self, option: &str) -> Option<String> {
        let value = self.opts.get(option).filter(|value| value.is_true());
        value.map(Value::to_string)
    }

    pub fn flag(&self, option: &str) -> bool {
        self.opts.get(option).is_some_and(Value::is_true)
    }

    /// A single value stands for a list of one.
    pub fn list(&self, option: &str) -> &[Value] {
        self.opts.get(option).map_or(&[], items_of)
    }

    /// Whether this is a dom0's configuration, stock or built in, rather than plain Salt's.
    pub fn is_qubes(&self) -> bool {
        self.opts.contains("topd_dir_name")
    }

    /// Where `minion`, `minion.d` and `grains` are.
    pub fn directory(&self) -> PathBuf {
        let main_file = PathBuf::from(self.text("conf_file").unwrap_or_default());
        let directory = main_file.parent().unwrap_or(Path::new(SYSTEM_DIRECTORY));
        directory.to_owned()
    }

    /// The directories of each environment in `file_roots` or `pillar_roots`.
    pub fn roots(&self, option: &str) -> Vec<(String, Vec<PathBuf>)> {
        let environments = self.opts.get(option).and_then(Value::as_map);
        let directories = |roots| items_of(roots).iter().map(|root| root.to_string().into());
        environments
            .into_iter()
            .flatten()
            .map(|(name, roots)| (name.to_string(), directories(roots).collect()))
            .collect()
    }
}

fn items_of(value: &Value) -> &[Value] {
    match value {
        Value::Null => &[],
        Value::List(items) => items,
        single => std::slice::from_ref(single),
    }
}

fn text_of(path: &Path) -> String {
    path.to_string_lossy().into_owned()
}

fn expand_roots(roots: Option<&Value>) -> Result<Map> {
    let environments = roots.and_then(Value::as_map);
    let environments = environments.context("it must map environments to lists of directories")?;
    let mut expanded = Map::new();
    for (name, roots) in environments {
        let mut directories = Vec::new();
        for root in items_of(roots) {
            let root = root.as_str().filter(|root| !root.is_empty());
            let root = root.with_context(|| format!("'{name}' must list directories"))?;
            if glob::has_wildcard(root) {
                directories.extend(glob::expand(root.as_ref()).iter().map(|at| text_of(at)));
            } else {
                directories.push(root.to_owned());
            }
        }
        expanded.insert(name.to_string(), directories);
    }
    Ok(expanded)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn system_config(files: &[(&str, &str)]) -> Config {
        let directory = tempfile::tempdir().unwrap();
        fs::create_dir(directory.path().join("minion.d")).unwrap();
        for (name, text) in files {
            fs::write(directory.path().join(name), text).unwrap();
        }
        Config::load_from(directory.path(), true, &ConfigOverrides::default()).unwrap()
    }

    #[test]
    fn a_drop_in_adds_to_the_built_in_qubes_roots() {
        let config = system_config(&[("minion.d/a.conf", "file_roots: {base: [/srv/salt/a]}")]);
        let roots = config.roots("file_roots");
        assert!(config.is_qubes());
        assert_eq!(roots[0].1.first().unwrap(), Path::new("/srv/salt"));
        assert_eq!(roots[0].1.last().unwrap(), Path::new("/srv/salt/a"));
        assert_eq!(roots[1], ("user".into(), vec!["/srv/user_salt".into()]));
    }

    #[test]
    fn a_main_file_with_roots_is_plain_salt() {
        let config = system_config(&[("minion", "file_roots: {base: [/mine]}")]);
        assert!(!config.is_qubes());
        assert!(config.list("ext_pillar").is_empty());
    }

    #[test]
    fn a_qube_learns_none_of_the_private_options() {
        let private = "mysql.pass: hunter2\ngrains: {key: hunter2}\ncachedir: /hunter2";
        let config = system_config(&[("minion.d/a.conf", private)]);
        let shared = config.for_qube("work");
        assert!(!format!("{shared:?}").contains("hunter2"));
        assert_eq!(shared.opts.get("nodegroups"), config.opts.get("nodegroups"));
        assert_eq!(shared.text("id").unwrap(), "work");
    }
}
