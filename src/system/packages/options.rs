//! What a state may ask of a transaction.
//!
//! As in Salt, a manager passes over the options of the others, so that one state serves all.

use anyhow::Result;

use super::NamedValues;
use crate::arguments;
use crate::data::Value;
use crate::data::arguments::{CommaList, FromValue};

arguments! {
    #[derive(Clone, Debug, Default)]
    pub struct ManagerOptions {
        refresh: Option<bool>,
        fromrepo: Option<String>,
        skip_verify: bool = false,
        repo: Option<String>,
        cache_valid_time: Option<u64>,
        downloadonly: bool = false,
        download_only: bool = false,
        env: Option<NamedValues>,
        // apt
        install_recommends: Option<bool>,
        only_upgrade: bool = false,
        force_yes: bool = false,
        force_conf_new: bool = false,
        // dnf
        enable_repos as "enablerepo": Vec<String> = [],
        disable_repos as "disablerepo": Vec<String> = [],
        disable_excludes as "disableexcludes": Option<String>,
        setopt: Option<DnfSettings>,
        // pacman
        system_upgrade as "sysupgrade": bool = false,
    }
    ignored ["skip_suggestions"] "names are not looked up beforehand";
    ignored ["resolve_capabilities"] "a name always means what it means to the package manager";
    ignored ["diff_attr"] "the changes always give the versions, and no other attribute";
    unsupported ["root"] "it is zypper's, and only the running system is managed";
    unsupported ["branch"] "it belongs to a yum plugin that dnf does not have";
}

impl ManagerOptions {
    pub fn only_repository(&self) -> Option<&String> {
        let named = self.fromrepo.as_ref().or(self.repo.as_ref());
        named.filter(|name| !name.is_empty())
    }

    pub fn only_downloads(&self) -> bool {
        self.downloadonly || self.download_only
    }

    /// The state's own `setopt` comes later, and so wins.
    pub fn prefer_setting(&mut self, setting: &str) {
        let settings = self.setopt.get_or_insert(DnfSettings(Vec::new()));
        settings.0.insert(0, setting.to_owned());
    }

    pub(super) fn variables(&self) -> impl Iterator<Item = (&str, &str)> {
        let variables = self.env.iter().flat_map(|env| &env.0);
        variables.map(|(name, value)| (name.as_str(), value.as_deref().unwrap_or_default()))
    }

    pub(super) fn dnf_settings(&self) -> impl Iterator<Item = String> {
        let settings = self.setopt.iter().flat_map(|settings| &settings.0);
        settings.map(|setting| format!("--setopt={setting}"))
    }
}

arguments! {
    #[derive(Clone, Debug, Default)]
    pub struct UpgradeOptions {
        // apt
        dist_upgrade: Option<bool>,
        allow_downgrades: bool = false,
        // dnf
        exclude: Vec<String> = [],
        security: bool = false,
        minimal: bool = false,
        obsoletes: Option<bool>,
        advisory_ids: Vec<String> = [],
    }
}

arguments! {
    #[derive(Clone, Copy, Debug, Default)]
    pub struct Installing {
        reinstall: bool = false,
        update_holds: bool = false,
    }
}

arguments! {
    /// Removing needs no repository, and so few options.
    pub struct RemovalOptions {
        setopt: Option<DnfSettings>,
        env: Option<NamedValues>,
    }
    ignored ["resolve_capabilities"] "a name always means what it means to the package manager";
    unsupported ["root"] "it is zypper's, and only the running system is managed";
}

impl From<RemovalOptions> for ManagerOptions {
    fn from(RemovalOptions { setopt, env }: RemovalOptions) -> Self {
        Self {
            setopt,
            env,
            ..Self::default()
        }
    }
}

/// One text may hold several; in a list each item is whole.
#[derive(Clone, Debug)]
pub struct DnfSettings(pub Vec<String>);

impl FromValue for DnfSettings {
    const TYPE_NAME: &'static str = "list";

    fn from_value(name: &str, value: &Value) -> Result<Self> {
        Ok(Self(match value {
            Value::Str(_) => CommaList::from_value(name, value)?.0,
            _ => Vec::from_value(name, value)?,
        }))
    }
}
