//! `qvm-template`. It downloads nothing: every template is a new copy of this machine's system.

use anyhow::{Result, ensure};
use clap::{Parser, ValueEnum};
use qubesctl::system::glob;
use serde_json::json;

use super::admin::{self, call, unless};
use super::inventory::create_qube;
use crate::release::Release;
use crate::template_features;

const REPOSITORY_FEATURE: &str = "template-reponame";
const DEFAULT_REPOSITORY: &str = "qubes-templates-itl";

#[derive(Parser)]
#[command(args_override_self = true)]
struct Options {
    action: Action,
    #[arg(long, alias = "enablerepo", default_value = DEFAULT_REPOSITORY)]
    repoid: String,
    /// Accepted and ignored
    #[arg(long, aliases = ["disablerepo", "updatevm", "keyring"])]
    pool: Option<String>,
    #[arg(long)]
    machine_readable_json: bool,
    /// Accepted and ignored, as are --installed, --refresh and --yes
    #[arg(short = 'q', long = "quiet", short_alias = 'y', aliases = ["installed", "refresh", "yes"])]
    ignored: bool,
    templates: Vec<String>,
}

#[derive(Clone, ValueEnum)]
enum Action {
    Install,
    #[value(alias = "list")]
    Info,
    Remove,
}

pub fn main() -> Result<u8> {
    let options = Options::parse();
    match options.action {
        Action::Install => options
            .templates
            .iter()
            .try_for_each(|spec| install(name_in(spec), &options.repoid))?,
        Action::Remove => options
            .templates
            .iter()
            .try_for_each(|name| call("vm.Remove", "", name, "").map(drop))?,
        Action::Info => describe(&options)?,
    }
    Ok(0)
}

/// The name in `[qubes-template-]NAME[-[EPOCH:]VERSION[-RELEASE]]`; only a version has a dot.
fn name_in(spec: &str) -> &str {
    let spec = spec.trim_start_matches("qubes-template-");
    spec.find('.')
        .and_then(|dot| spec[..dot].rfind('-'))
        .map_or(spec, |end| &spec[..end])
}

fn install(name: &str, repository: &str) -> Result<()> {
    if admin::qubes()?.iter().any(|qube| qube.name == name) {
        eprintln!("Template '{name}' already installed, skipping...");
        return Ok(());
    }
    eprintln!(
        "qvm-template: sandbox stand-in; nothing is downloaded, and {name} has this machine's own distribution"
    );
    create_qube("TemplateVM", "", name, "black")?;
    for (feature, value) in template_features::of(name)
        .into_iter()
        .chain([(REPOSITORY_FEATURE, repository)])
    {
        call("vm.feature.Set", feature, name, value)?;
    }
    Ok(())
}

fn describe(options: &Options) -> Result<()> {
    let is_asked = |name: &str| {
        options.templates.is_empty()
            || options
                .templates
                .iter()
                .any(|spec| glob::matches(name_in(spec), name))
    };
    let version = format!("{}.0", Release::of_dom0());
    let mut installed = Vec::new();
    for qube in admin::qubes()?
        .iter()
        .filter(|qube| qube.class == "TemplateVM" && is_asked(&qube.name))
    {
        let feature = |name| {
            unless(
                "QubesFeatureNotFoundError",
                call("vm.feature.Get", name, &qube.name, ""),
            )
        };
        // A clone carries the name of its original, and is not an installed template.
        if feature("template-name")?.as_ref() == Some(&qube.name) {
            installed.push((
                qube.name.clone(),
                feature(REPOSITORY_FEATURE)?.unwrap_or_else(|| DEFAULT_REPOSITORY.into()),
            ));
        }
    }
    ensure!(!installed.is_empty(), "No matching templates to list");
    if options.machine_readable_json {
        let entry = |(name, repository): &(String, String)| json!({"name": name, "epoch": "0", "version": version, "release": "0", "reponame": repository, "summary": "sandbox stand-in"});
        println!(
            "{}",
            json!({"installed": installed.iter().map(entry).collect::<Vec<_>>()})
        );
    } else {
        installed
            .iter()
            .for_each(|(name, repository)| println!("{name}  0:{version}-0  {repository}"));
    }
    Ok(())
}
