//! `qvm-ls`, `qvm-check`, `qvm-create`, `qvm-clone` and `qvm-remove`.

use anyhow::{Context, Result, ensure};
use clap::{Args, Parser};

use super::admin::{self, Listed, Property, call, lines};
use crate::qubesd::model::DOM0;

/// What a clone does not take over, or gets when it is created.
const NOT_CLONED: [&str; 7] = [
    "name",
    "qid",
    "uuid",
    "dispid",
    "template",
    "label",
    "installed_by_rpm",
];

#[derive(Args)]
struct Power {
    #[arg(long)]
    running: bool,
    #[arg(long)]
    paused: bool,
    #[arg(long)]
    halted: bool,
}

#[derive(Parser)]
#[command(args_override_self = true)]
struct List {
    /// Names only
    #[arg(long)]
    raw_list: bool,
    /// Fields joined by `|`, with no heading
    #[arg(long)]
    raw_data: bool,
    /// `state`, `class` or any property
    #[arg(
        short = 'O',
        long,
        value_delimiter = ',',
        default_value = "name,state,class,label,template,netvm"
    )]
    fields: Vec<String>,
    /// Only qubes with one of these tags
    #[arg(long, num_args = 1..)]
    tags: Vec<String>,
    #[arg(long, value_name = "QUBE")]
    exclude: Vec<String>,
    #[command(flatten)]
    power: Power,
    /// Accepted and ignored, as are --all and --quiet
    #[arg(short = 'q', long = "no-spinner", aliases = ["all", "quiet"])]
    ignored: bool,
    qubes: Vec<String>,
}

#[derive(Parser)]
struct Check {
    #[arg(short, long)]
    quiet: bool,
    #[arg(long)]
    template: bool,
    #[arg(long)]
    networked: bool,
    #[command(flatten)]
    power: Power,
    #[arg(required = true)]
    qubes: Vec<String>,
}

#[derive(Parser)]
struct Create {
    #[arg(short = 'C', long, default_value = "AppVM")]
    class: String,
    #[arg(short, long, default_value = "")]
    template: String,
    #[arg(short, long)]
    label: String,
    #[arg(long, alias = "prop", value_name = "NAME=VALUE")]
    property: Vec<String>,
    #[arg(short, long)]
    quiet: bool,
    name: String,
}

#[derive(Parser)]
struct Clone {
    #[arg(short = 'C', long)]
    class: Option<String>,
    #[arg(short, long)]
    quiet: bool,
    source: String,
    name: String,
}

#[derive(Parser)]
struct Remove {
    /// Accepted; the stand-in never asks
    #[arg(short, long)]
    force: bool,
    #[arg(short, long)]
    quiet: bool,
    #[arg(required = true)]
    qubes: Vec<String>,
}

impl Power {
    fn admits(&self, qube: &Listed) -> bool {
        let asked = [
            (self.running, "Running"),
            (self.paused, "Paused"),
            (self.halted, "Halted"),
        ];
        asked.iter().all(|(is_asked, _)| !is_asked) || asked.contains(&(true, &qube.state))
    }
}

pub fn list() -> Result<u8> {
    let mut list = List::parse();
    if list.raw_list {
        (list.fields, list.raw_data) = (vec!["name".into()], true);
    }
    let qubes = admin::qubes()?;
    for name in &list.qubes {
        ensure!(
            qubes.iter().any(|qube| qube.name == *name),
            "no such domain: '{name}'"
        );
    }
    let mut rows = Vec::new();
    for qube in qubes
        .iter()
        .filter(|qube| list.power.admits(qube) && !list.exclude.contains(&qube.name))
    {
        let is_named = list.qubes.is_empty() || list.qubes.contains(&qube.name);
        if is_named
            && (list.tags.is_empty()
                || lines("vm.tag.List", "", &qube.name)?
                    .iter()
                    .any(|tag| list.tags.contains(tag)))
        {
            rows.push(
                list.fields
                    .iter()
                    .map(|field| cell(qube, field))
                    .collect::<Result<Vec<_>>>()?,
            );
        }
    }
    if list.raw_data {
        rows.iter().for_each(|row| println!("{}", row.join("|")));
    } else {
        rows.insert(
            0,
            list.fields
                .iter()
                .map(|field| field.to_uppercase())
                .collect(),
        );
        print_table(&rows);
    }
    Ok(0)
}

fn cell(qube: &Listed, field: &str) -> Result<String> {
    let value = match field.to_lowercase().replace('-', "_").as_str() {
        "name" => qube.name.clone(),
        "state" => qube.state.clone(),
        "class" => qube.class.clone(),
        property => Property::value_of(&qube.name, property)?,
    };
    Ok(if value.is_empty() {
        "-".to_owned()
    } else {
        value
    })
}

fn print_table(rows: &[Vec<String>]) {
    let width = |column: usize| rows.iter().map(|row| row[column].len()).max().unwrap_or(0) + 2;
    for row in rows {
        let line: String = row
            .iter()
            .enumerate()
            .map(|(column, cell)| format!("{cell:0$}", width(column)))
            .collect();
        println!("{}", line.trim_end());
    }
}

/// Exits with 0 if all the qubes pass, 3 if some do, and 1 if none does.
pub fn check() -> Result<u8> {
    let check = Check::parse();
    let mut passed = 0;
    for qube in admin::qubes()?
        .iter()
        .filter(|qube| check.qubes.contains(&qube.name))
    {
        let is_offline = check.networked && Property::value_of(&qube.name, "ip")?.is_empty();
        if check.power.admits(qube)
            && !is_offline
            && (!check.template || qube.class == "TemplateVM")
        {
            passed += 1;
            if !check.quiet {
                eprintln!("qvm-check: {}: yes", qube.name);
            }
        }
    }
    Ok(match passed {
        0 => 1,
        _ if passed < check.qubes.len() => 3,
        _ => 0,
    })
}

pub fn create_qube(class: &str, template: &str, name: &str, label: &str) -> Result<()> {
    call(
        &format!("vm.Create.{class}"),
        template,
        DOM0,
        &format!("name={name} label={label}"),
    )
    .map(drop)
}

pub fn create() -> Result<u8> {
    let create = Create::parse();
    if create.class == "StandaloneVM" && !create.template.is_empty() {
        clone_qube(&create.template, &create.name, &create.class)?;
        call("vm.property.Set", "label", &create.name, &create.label)?;
    } else {
        create_qube(&create.class, &create.template, &create.name, &create.label)?;
    }
    for property in &create.property {
        let (name, value) = property
            .split_once('=')
            .with_context(|| format!("--property {property} has no value"))?;
        call("vm.property.Set", name, &create.name, value)?;
    }
    Ok(0)
}

pub fn clone() -> Result<u8> {
    let Clone {
        class,
        source,
        name,
        ..
    } = Clone::parse();
    let class = class.map_or_else(|| Property::value_of(&source, "klass"), Ok)?;
    clone_qube(&source, &name, &class).map(|()| 0)
}

fn clone_qube(source: &str, name: &str, class: &str) -> Result<()> {
    let template = if matches!(class, "AppVM" | "DispVM") {
        Property::value_of(source, "template")?
    } else {
        String::new()
    };
    create_qube(
        class,
        &template,
        name,
        &Property::value_of(source, "label")?,
    )?;
    for property in Property::all("vm.property", source)? {
        if !property.is_default && !NOT_CLONED.contains(&property.name.as_str()) {
            call(
                "vm.property.Set",
                &property.name,
                name,
                &Property::value_of(source, &property.name)?,
            )?;
        }
    }
    for tag in lines("vm.tag.List", "", source)?
        .iter()
        .filter(|tag| !tag.starts_with("created-by-"))
    {
        call("vm.tag.Set", tag, name, "")?;
    }
    for feature in lines("vm.feature.List", "", source)?
        .iter()
        .filter(|feature| *feature != "preload-dispvm")
    {
        call(
            "vm.feature.Set",
            feature,
            name,
            &call("vm.feature.Get", feature, source, "")?,
        )?;
    }
    call(
        "vm.firewall.Set",
        "",
        name,
        &call("vm.firewall.Get", "", source, "")?,
    )?;
    for volume in ["root", "private"] {
        if admin::field(&call("vm.volume.Info", volume, name, "")?, "save_on_stop") == "True" {
            call(
                "vm.volume.CloneTo",
                volume,
                name,
                &call("vm.volume.CloneFrom", volume, source, "")?,
            )?;
        }
    }
    Ok(())
}

pub fn remove() -> Result<u8> {
    Remove::parse()
        .qubes
        .iter()
        .try_for_each(|name| call("vm.Remove", "", name, "").map(drop))
        .map(|()| 0)
}
