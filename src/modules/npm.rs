//! `npm.*`.

use crate::data::Map;
use crate::engine::Function;
use crate::system::npm::Npm;
use crate::system::packages::NamedValues;
use crate::{function, map};

#[rustfmt::skip]
pub const FUNCTIONS: &[Function] = &[
    function!(Host, "npm.list", "The Node.js packages that are installed globally or in `dir`.",
        (pkg: Option<String>, dir: Option<String>, runas: Option<String>, env: Option<NamedValues>), |_| {
        let installed = Npm { directory: dir.as_deref(), user: runas.as_deref(), env: env.as_ref() }.installed()?;
        let asked = installed.into_iter().filter(|(name, _)| pkg.as_ref().is_none_or(|pkg| pkg == name));
        Ok(Map::from_iter(asked.map(|(name, version)| (name, map! { "version" => version }))).into())
    }),
    function!(Changing, "npm.install", "Installs Node.js packages, or what the `package.json` in `dir` asks for.",
        (pkg: Option<String>, pkgs: Vec<String> = [], dir: Option<String>, runas: Option<String>, registry: Option<String>, env: Option<NamedValues>), |_, permit| {
        let specs = pkg.map_or(pkgs, |pkg| vec![pkg]);
        anyhow::ensure!(dir.is_some() || !specs.is_empty(), "npm.install needs 'pkg', 'pkgs' or 'dir'");
        let npm = Npm { directory: dir.as_deref(), user: runas.as_deref(), env: env.as_ref() };
        npm.install(permit, &specs, registry.as_deref()).map(|()| true.into())
    }),
    function!(Changing, "npm.uninstall", "Removes a Node.js package.", (pkg: String, dir: Option<String>, runas: Option<String>, env: Option<NamedValues>), |_, permit| {
        Npm { directory: dir.as_deref(), user: runas.as_deref(), env: env.as_ref() }.uninstall(permit, &pkg).map(|()| true.into())
    }),
];
