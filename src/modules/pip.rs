//! `pip.*` and `virtualenv.create`.

use crate::data::arguments::CommaList;
use crate::data::{Map, Value};
use crate::engine::{Function, Machine};
use crate::system::pip::{
    Pip, PipLocation, PipOptions, PipRequest, PipRequirements, RequirementFiles, VirtualenvOptions,
    normalize,
};
use crate::system::process::Finished;
use crate::{function, map};

#[rustfmt::skip]
pub const FUNCTIONS: &[Function] = &[
    function!(Changing, "pip.install", "Installs Python packages and returns pip's output.",
        (pkgs: Option<PipRequirements>, requirements: CommaList = [], location: PipLocation, options: PipOptions, _saltenv: Option<String>), |machine, permit| {
        let files = RequirementFiles::fetch(machine, &requirements.0, &location)?;
        let request = PipRequest { packages: &pkgs.unwrap_or_default().0, files, options: &options };
        Ok(report(machine, Pip::new(&location).install(permit, &request)?))
    }).reading_sources(),
    function!(Changing, "pip.uninstall", "Removes Python packages.", (pkgs: CommaList, location: PipLocation), |machine, permit| {
        Ok(report(machine, Pip::new(&location).uninstall(permit, &pkgs.0, &[])?))
    }),
    function!(Host, "pip.list", "The installed Python packages and their versions.", (prefix: String = "", location: PipLocation), |_| {
        let packages = Pip::new(&location).installed(None)?.into_iter().filter(|(key, _)| key.starts_with(&normalize(&prefix)));
        Ok(Map::from_iter(packages.map(|(_, package)| (package.name, package.version))).into())
    }),
    function!(Host, "pip.freeze", "The installed Python packages as requirements.", (location: PipLocation), |_| {
        Ok(Pip::new(&location).ask(&["freeze", "--all"])?.lines().collect())
    }),
    function!(Host, "pip.version", "The version of pip.", (_bin_env: Option<String>, _cwd: Option<String>, location: PipLocation), |_| {
        Ok(Pip::new(&location).ask(&["--version"])?.split(' ').nth(1).into())
    }),
    function!(Changing, "virtualenv.create", "Creates a Python environment.", (path: String, options: VirtualenvOptions), |machine, permit| {
        Ok(report(machine, options.create(permit, &path)?))
    }),
];

fn report(machine: &Machine, finished: Finished) -> Value {
    machine.set_retcode(finished.retcode);
    map! { "pid" => finished.pid, "retcode" => finished.retcode, "stdout" => finished.stdout.trim_end(), "stderr" => finished.stderr.trim_end() }.into()
}
