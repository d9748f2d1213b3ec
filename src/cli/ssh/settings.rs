//! The command line, over the Saltfile, over `master`.

use std::fs;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};

use super::flags::SshFlags;
use crate::data::{Map, Value};
use crate::dispatch::ssh::from_home;
use crate::tree::{Config, ConfigOverrides, read_mapping};

/// Settings that ask for what we lack, with the option that each stands for.
const LACKING: [(&str, &str); 2] = [
    ("ssh_key_deploy", "--key-deploy"),
    ("ssh_update_roster", "--update-roster"),
];

/// What is settled before `master` is read.
pub fn given(flags: &SshFlags) -> Result<Map> {
    let mut settings = saltfile(flags)?;
    settings.extend(flags.settings());
    Ok(settings)
}

pub fn load(settings: Map) -> Result<Config> {
    let directory = settings
        .get("config_dir")
        .filter(|directory| directory.is_true());
    let config = Config::load(&ConfigOverrides {
        config_dir: directory.map(|directory| from_home(&directory.to_text()).into()),
        is_master: true,
        options: settings,
        ..ConfigOverrides::default()
    })?;
    if let Some((setting, option)) = LACKING.iter().find(|(setting, _)| config.flag(setting)) {
        bail!("the setting {setting} ({option}) is not supported");
    }
    Ok(config)
}

fn saltfile(flags: &SshFlags) -> Result<Map> {
    let named = flags
        .saltfile
        .clone()
        .or_else(|| std::env::var_os("SALT_SALTFILE").map(PathBuf::from));
    if let Some(path) = &named {
        ensure!(
            path.is_file(),
            "the Saltfile {} does not exist",
            path.display()
        );
    }
    let usual = ["Saltfile".to_owned(), from_home("~/.salt/Saltfile")].map(PathBuf::from);
    let Some(path) = named.into_iter().chain(usual).find(|path| path.is_file()) else {
        return Ok(Map::new());
    };
    match read_mapping(&path)?.and_then(|mut programs| programs.remove("salt-ssh")) {
        None | Some(Value::Null) => Ok(Map::new()),
        Some(Value::Map(settings)) => Ok(settings),
        Some(_) => bail!(
            "{}: 'salt-ssh' must have lines of 'name: value'",
            path.display()
        ),
    }
}

/// Overwrites the passwords among this process's arguments, which every user can read.
#[expect(
    clippy::disallowed_methods,
    reason = "it writes only to our own memory"
)]
pub fn hide_passwords(flags: &SshFlags) -> Result<()> {
    const ARG_START_FIELD: usize = 45;
    let passwords = Vec::from_iter([&flags.passwd, &flags.priv_passwd].into_iter().flatten());
    if passwords.is_empty() {
        return Ok(());
    }
    let process = Path::new("/proc/self");
    let stat = fs::read_to_string(process.join("stat"))?;
    // Counted from after the program's name, which may hold spaces.
    let mut fields = stat.rsplit(") ").next().unwrap_or_default().split(' ');
    let mut address: u64 = fields
        .nth(ARG_START_FIELD)
        .context("no arg_start")?
        .parse()?;
    let memory = fs::File::options().write(true).open(process.join("mem"))?;
    for word in fs::read(process.join("cmdline"))?.split(|byte| *byte == 0) {
        address += word.len() as u64;
        for password in passwords
            .iter()
            .filter(|password| word.ends_with(password.as_bytes()))
        {
            memory.write_all_at(&vec![b'*'; password.len()], address - password.len() as u64)?;
        }
        address += 1;
    }
    Ok(())
}
