//! The arguments that become pip's options.

use anyhow::Result;

use crate::arguments;
use crate::data::arguments::{CommaList, FromValue, Truthy};
use crate::data::{Map, Value};

pub const GONE_FROM_PIP: &str = "pip no longer has this option";

arguments! {
    /// Which pip, and how it is started.
    #[derive(Clone, Default)]
    pub struct PipLocation {
        bin_env: Option<String>,
        user: Option<String>,
        cwd: Option<String>,
        env_vars: Option<Map>,
        pip_bin: Option<String>,
    }
    ignored ["use_vt"] "pip's output is not shown as it comes";
}

arguments! {
    /// Where packages come from. `virtualenv.managed` spells these as pip's states do.
    #[derive(Clone, Default)]
    pub struct PipIndex {
        index_url: Option<String>,
        extra_index_url: CommaList = [],
        proxy: Truthy<String>,
        pre_releases: bool = false,
        no_deps: bool = false,
        no_binary: CommaList = [],
        no_use_wheel: bool = false,
    }
    ignored ["use_wheel"] "pip prefers wheels by itself";
    unsupported ["process_dependency_links"] GONE_FROM_PIP;
}

arguments! {
    #[derive(Clone, Default)]
    pub struct PipOptions {
        editable: CommaList = [],
        index: PipIndex,
        find_links: CommaList = [],
        no_index: bool = false,
        trusted_host: CommaList = [],
        cert: Option<String>,
        timeout: Option<String>,
        log: Option<String>,
        cache_dir: Option<String>,
        no_cache_dir: bool = false,
        exists_action: Option<String>,
        target: Option<String>,
        source: Option<String>,
        global_options: CommaList = [],
        upgrade: bool = false,
        force_reinstall: bool = false,
        ignore_installed: bool = false,
        extra_args: Vec<Value> = [],
    }
    ignored ["repo"] "Salt does not read it either";
    unsupported [
        "build", "download", "download_cache", "mirrors", "no_install", "no_download", "install_options",
        "allow_all_external", "allow_external", "allow_unverified",
    ] GONE_FROM_PIP;
}

impl PipOptions {
    pub(super) fn words(&self) -> Vec<String> {
        let index = &self.index;
        let switches = [
            ("--no-index", self.no_index),
            ("--no-cache-dir", self.no_cache_dir),
            ("--no-deps", index.no_deps),
            ("--pre", index.pre_releases),
            ("--no-binary=:all:", index.no_use_wheel),
            ("--upgrade", self.upgrade),
            ("--force-reinstall", self.force_reinstall),
            ("--ignore-installed", self.ignore_installed),
        ];
        let switches = switches.into_iter().filter(|(_, is_on)| *is_on);
        let mut words = Vec::from_iter(switches.map(|(switch, _)| switch.to_owned()));
        for (option, values) in [
            ("index-url", index.index_url.as_slice()),
            ("extra-index-url", &index.extra_index_url.0),
            ("proxy", index.proxy.0.as_slice()),
            ("no-binary", &index.no_binary.0),
            ("find-links", &self.find_links.0),
            ("trusted-host", &self.trusted_host.0),
            ("cert", self.cert.as_slice()),
            ("timeout", self.timeout.as_slice()),
            ("cache-dir", self.cache_dir.as_slice()),
            ("exists-action", self.exists_action.as_slice()),
            ("src", self.source.as_slice()),
            ("global-option", &self.global_options.0),
            ("editable", &self.editable.0),
        ] {
            let values = values
                .iter()
                .map(|value| value.trim())
                .filter(|value| !value.is_empty());
            words.extend(values.map(|value| format!("--{option}={value}")));
        }
        for extra in &self.extra_args {
            match extra {
                Value::Map(options) => words.extend(
                    options
                        .iter()
                        .flat_map(<[&Value; 2]>::from)
                        .map(Value::to_string),
                ),
                word => words.push(word.to_string()),
            }
        }
        words
    }
}

/// In a single text commas part them, and `;` stands for a comma, as in Salt.
#[derive(Clone, Default)]
pub struct PipRequirements(pub Vec<String>);

impl FromValue for PipRequirements {
    const TYPE_NAME: &'static str = "list";

    fn from_value(name: &str, value: &Value) -> Result<Self> {
        Ok(Self(match value {
            Value::Str(_) => Vec::from_iter(
                CommaList::from_value(name, value)?
                    .0
                    .iter()
                    .map(|text| text.replace(';', ",")),
            ),
            _ => Vec::from_value(name, value)?,
        }))
    }
}
