//! The locales that exist, and the system's own.

use std::path::Path;

use anyhow::{Context, Result, bail};

use super::process::Program;
use super::{Permit, Purpose, config_file};

const TO_GENERATE: &str = "/etc/locale.gen";

pub fn available() -> Result<String> {
    Program::new("locale").arg("-a").output(Purpose::Look)
}

/// `en_US.UTF-8 UTF-8` and `en_US.utf8` are one locale.
fn normalize(locale: &str) -> String {
    let name = locale.split(' ').next().unwrap_or_default();
    match name.split_once('.') {
        Some((language, codeset)) => {
            format!("{language}.{}", codeset.to_lowercase().replace('-', ""))
        }
        None => name.to_owned(),
    }
}

pub fn exists(locale: &str) -> Result<bool> {
    Ok(available()?
        .lines()
        .any(|name| normalize(name) == normalize(locale)))
}

pub fn generate(permit: Permit, locale: &str) -> Result<()> {
    let supported = config_file::read_lines("/usr/share/i18n/SUPPORTED")?;
    let entry = supported
        .iter()
        .find(|entry| normalize(entry) == normalize(locale));
    if Path::new(TO_GENERATE).exists() {
        // Listed there, it survives the next upgrade of the C library.
        let entry = entry.context("/usr/share/i18n/SUPPORTED does not list it")?;
        let mut lines = config_file::read_lines(TO_GENERATE)?;
        match lines
            .iter_mut()
            .find(|line| line.trim_start_matches('#').trim() == entry)
        {
            Some(line) => line.clone_from(entry),
            None => lines.push(entry.clone()),
        }
        config_file::write_lines(permit, TO_GENERATE, &lines)?;
        Program::new("locale-gen").output(permit)?;
    } else {
        let name = locale.split(' ').next().unwrap_or_default();
        let (language, codeset) = name
            .split_once('.')
            .context("its name has no character set, as en_US.UTF-8 has")?;
        Program::new("localedef")
            .args(["-i", language, "-f", codeset, "--", name])
            .output(permit)?;
    }
    if !exists(locale)? {
        bail!("`locale -a` still does not list it");
    }
    Ok(())
}

fn settings_file() -> &'static str {
    if Path::new("/etc/debian_version").exists() {
        "/etc/default/locale"
    } else {
        "/etc/locale.conf"
    }
}

pub fn system() -> Result<String> {
    let lines = config_file::read_lines(settings_file())?;
    let value = lines
        .iter()
        .rev()
        .find_map(|line| line.strip_prefix("LANG="))
        .unwrap_or_default();
    Ok(value.trim().trim_matches(['"', '\'']).to_owned())
}

pub fn set_system(permit: Permit, locale: &str) -> Result<()> {
    // Shells read this file, so only the name of a real locale gets in.
    if locale.contains(' ') || !exists(locale)? {
        bail!("the locale {locale:?} does not exist; locale.present generates one");
    }
    let file = settings_file();
    let mut lines = config_file::read_lines(file)?;
    lines.retain(|line| !line.starts_with("LANG="));
    lines.push(format!("LANG={locale}"));
    config_file::write_lines(permit, file, &lines)
}
