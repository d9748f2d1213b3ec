//! `qvm-volume`.

use anyhow::{Context, Result, ensure};
use clap::Parser;

use super::admin::{call, field, lines};

const UNITS: [char; 4] = ['K', 'M', 'G', 'T'];

#[derive(Parser)]
enum Command {
    #[command(alias = "i")]
    Info {
        #[arg(value_parser = Volume::parse)]
        volume: Volume,
        property: Option<String>,
    },
    #[command(alias = "extend")]
    Resize {
        /// Allow shrinking
        #[arg(short, long)]
        force: bool,
        #[arg(value_parser = Volume::parse)]
        volume: Volume,
        #[arg(value_parser = parse_size)]
        size: u64,
    },
    /// Go back to a revision, the latest by default
    #[command(aliases = ["rv", "r"])]
    Revert {
        #[arg(value_parser = Volume::parse)]
        volume: Volume,
        revision: Option<String>,
    },
    #[command(aliases = ["c", "set", "s"])]
    Config {
        #[arg(value_parser = Volume::parse)]
        volume: Volume,
        property: String,
        value: String,
    },
}

#[derive(Clone)]
struct Volume {
    qube: String,
    name: String,
}

impl Volume {
    fn parse(text: &str) -> Result<Self> {
        let (qube, name) = text.split_once(':').context("expected QUBE:VOLUME")?;
        Ok(Self {
            qube: qube.into(),
            name: name.into(),
        })
    }

    fn call(&self, action: &str, payload: &str) -> Result<String> {
        call(
            &format!("vm.volume.{action}"),
            &self.name,
            &self.qube,
            payload,
        )
    }
}

/// `G` and `GB` are powers of 1000, `Gi` and `GiB` of 1024.
fn parse_size(text: &str) -> Result<u64> {
    let text = text.trim().to_uppercase();
    let text = text.strip_suffix('B').unwrap_or(&text);
    let (text, base) = text
        .strip_suffix('I')
        .map_or((text, 1000u64), |text| (text, 1024));
    let scaled = UNITS
        .iter()
        .zip(1..)
        .find_map(|(&unit, power)| Some((text.strip_suffix(unit)?, power)));
    let (digits, power) = scaled.unwrap_or((text, 0));
    digits
        .trim()
        .parse::<u64>()?
        .checked_mul(base.pow(power))
        .context("too large")
}

pub fn main() -> Result<u8> {
    match Command::parse() {
        Command::Info {
            volume,
            property: Some(property),
        } => println!("{}", field(&volume.call("Info", "")?, &property)),
        Command::Info {
            volume,
            property: None,
        } => {
            for (key, value) in volume
                .call("Info", "")?
                .lines()
                .filter_map(|line| line.split_once('='))
            {
                println!("{key:19}{value}");
            }
        }
        Command::Resize {
            force,
            volume,
            size,
        } => {
            let current: u64 = field(&volume.call("Info", "")?, "size").parse()?;
            ensure!(
                force || size >= current,
                "shrinking {} from {current} to {size} bytes needs --force",
                volume.name
            );
            volume.call("Resize", &size.to_string())?;
        }
        Command::Revert { volume, revision } => {
            let latest = lines("vm.volume.ListSnapshots", &volume.name, &volume.qube)?.pop();
            volume.call(
                "Revert",
                &revision.or(latest).context("No snapshots available")?,
            )?;
        }
        Command::Config {
            volume,
            property,
            value,
        } => drop(volume.call(&format!("Set.{property}"), &value)?),
    }
    Ok(0)
}
