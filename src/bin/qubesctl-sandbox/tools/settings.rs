//! `qvm-prefs`, `qubes-prefs`, `qvm-features`, `qvm-service` and `qvm-tags`.

use anyhow::Result;
use clap::{Args, Parser, ValueEnum};

use super::admin::{Property, call, lines, unless};
use crate::qubesd::model::DOM0;

/// Without a name, list all; without a value, print it.
#[derive(Args)]
struct Setting {
    /// Go back to the default
    #[arg(short = 'D', long, visible_aliases = ["unset", "delete"], requires = "name")]
    default: bool,
    /// Accepted and ignored, as are -s, -q, -l and --force-root
    #[arg(short = 'g', long = "get", short_aliases = ['s', 'q', 'l'], aliases = ["set", "quiet", "list", "force-root"])]
    ignored: bool,
    name: Option<String>,
    #[arg(allow_negative_numbers = true)]
    value: Option<String>,
}

#[derive(Parser)]
#[command(args_override_self = true)]
struct OfQube {
    qube: String,
    #[command(flatten)]
    setting: Setting,
}

#[derive(Parser)]
struct OfHost {
    #[command(flatten)]
    setting: Setting,
}

#[derive(Parser)]
struct Service {
    #[arg(short, long)]
    enable: bool,
    #[arg(short, long)]
    disable: bool,
    #[command(flatten)]
    of_qube: OfQube,
}

#[derive(Parser)]
struct Tags {
    qube: String,
    #[arg(default_value = "list")]
    action: TagAction,
    tags: Vec<String>,
}

#[derive(Clone, ValueEnum)]
enum TagAction {
    #[value(aliases = ["ls", "l"])]
    List,
    #[value(aliases = ["a", "set"])]
    Add,
    #[value(aliases = ["d", "unset", "u"])]
    Del,
}

pub fn qvm_prefs() -> Result<u8> {
    let OfQube { qube, setting } = OfQube::parse();
    property("vm.property", &qube, setting)
}

pub fn qubes_prefs() -> Result<u8> {
    property("property", DOM0, OfHost::parse().setting)
}

fn property(family: &str, qube: &str, setting: Setting) -> Result<u8> {
    let Some(name) = setting.name.map(|name| name.replace('-', "_")) else {
        let mut properties = Property::all(family, qube)?;
        properties.sort_by(|a, b| a.name.cmp(&b.name));
        for Property {
            name,
            is_default,
            value,
        } in properties
        {
            println!("{name:24}{}  {value}", if is_default { 'D' } else { '-' });
        }
        return Ok(0);
    };
    let ask =
        |action: &str, payload: &str| call(&format!("{family}.{action}"), &name, qube, payload);
    match setting.value {
        _ if setting.default => drop(ask("Reset", "")?),
        Some(value)
            if value.eq_ignore_ascii_case("none") && ask("Get", "")?.contains(" type=vm ") =>
        {
            drop(ask("Set", "")?)
        }
        Some(value) => drop(ask("Set", &value)?),
        None => println!("{}", Property::parse(&name, &ask("Get", "")?).value),
    }
    Ok(0)
}

pub fn features() -> Result<u8> {
    feature(OfQube::parse(), "", str::to_owned)
}

pub fn service() -> Result<u8> {
    let Service {
        enable,
        disable,
        mut of_qube,
    } = Service::parse();
    let given = of_qube
        .setting
        .value
        .map(|value| matches!(value.to_lowercase().as_str(), "on" | "1" | "true" | "yes"));
    of_qube.setting.value = given
        .or((enable || disable).then_some(enable))
        .map(|is_on| if is_on { "1" } else { "" }.to_owned());
    feature(of_qube, "service.", |value| {
        if value.is_empty() { "off" } else { "on" }.to_owned()
    })
}

/// Works on the features whose names start with `prefix`.
fn feature(OfQube { qube, setting }: OfQube, prefix: &str, show: fn(&str) -> String) -> Result<u8> {
    let Some(name) = setting.name else {
        for feature in lines("vm.feature.List", "", &qube)? {
            if let Some(name) = feature.strip_prefix(prefix) {
                println!(
                    "{name}  {}",
                    show(&call("vm.feature.Get", &feature, &qube, "")?)
                );
            }
        }
        return Ok(0);
    };
    let ask = |action: &str, payload: &str| {
        unless(
            "QubesFeatureNotFoundError",
            call(
                &format!("vm.feature.{action}"),
                &format!("{prefix}{name}"),
                &qube,
                payload,
            ),
        )
    };
    match setting.value {
        _ if setting.default => drop(ask("Remove", "")?),
        Some(value) => drop(ask("Set", &value)?),
        None => match ask("Get", "")? {
            Some(value) => println!("{}", show(&value)),
            None => return Ok(1),
        },
    }
    Ok(0)
}

pub fn tags() -> Result<u8> {
    let Tags { qube, action, tags } = Tags::parse();
    match action {
        TagAction::Add => tags
            .iter()
            .try_for_each(|tag| call("vm.tag.Set", tag, &qube, "").map(drop))?,
        TagAction::Del => tags.iter().try_for_each(|tag| {
            unless(
                "QubesTagNotFoundError",
                call("vm.tag.Remove", tag, &qube, ""),
            )
            .map(drop)
        })?,
        TagAction::List => {
            let mut found = lines("vm.tag.List", "", &qube)?;
            found.retain(|tag| tags.is_empty() || tags.contains(tag));
            found.iter().for_each(|tag| println!("{tag}"));
            return Ok(u8::from(found.len() < tags.len()));
        }
    }
    Ok(0)
}
