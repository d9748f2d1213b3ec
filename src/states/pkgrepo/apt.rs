//! apt's one-line sources, and the keys that sign them.

use std::fmt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};
use base64::Engine;

use super::{Plan, differences, files, is_enabled};
use crate::data::Map;
use crate::engine::{Machine, Params, StateCall};
use crate::map;
use crate::modules::file::source;
use crate::modules::user::list;
use crate::system::config_file::{self, one_line};

pub const MAIN_LIST: &str = "/etc/apt/sources.list";
const ARMOR: &str = "-----BEGIN PGP PUBLIC KEY BLOCK-----";

/// `deb [OPTION=VALUE ...] URI SUITE COMPONENT ... # COMMENT`, perhaps commented out.
#[derive(Clone, Debug, PartialEq)]
struct Source {
    disabled: bool,
    kind: String,
    options: Vec<String>,
    uri: String,
    suite: String,
    components: Vec<String>,
    comment: String,
}

impl Source {
    fn parse(line: &str) -> Option<Self> {
        let entry = line.trim().trim_start_matches('#').trim_start();
        let (entry, comment) = entry.split_once('#').unwrap_or((entry, ""));
        let (kind, rest) = entry
            .split_once(char::is_whitespace)
            .filter(|(kind, _)| ["deb", "deb-src"].contains(kind))?;
        let (options, rest) = match rest.trim_start().strip_prefix('[') {
            Some(bracketed) => bracketed.split_once(']')?,
            None => ("", rest),
        };
        let mut words = rest.split_whitespace().map(str::to_owned);
        Some(Self {
            disabled: line.trim_start().starts_with('#'),
            kind: kind.to_owned(),
            options: options.split_whitespace().map(str::to_owned).collect(),
            uri: words.next().filter(|uri| uri.contains(':'))?,
            suite: words.next()?,
            components: words.collect(),
            comment: comment.trim().to_owned(),
        })
    }

    fn named(name: &str) -> Result<Self> {
        Self::parse(one_line("a repository", name)?)
            .with_context(|| format!("'{name}' is not a complete entry as in a sources file: deb [OPTIONS] URI SUITE [COMPONENTS]"))
    }

    fn option(&self, name: &str) -> Option<&str> {
        self.options
            .iter()
            .find_map(|option| option.strip_prefix(name)?.strip_prefix('='))
    }

    /// Whether both describe one repository, perhaps with other options.
    fn overlaps(&self, other: &Self) -> bool {
        let place = |source: &Self| {
            (
                source.kind.clone(),
                source.uri.trim_end_matches('/').to_owned(),
                source.suite.clone(),
            )
        };
        place(self) == place(other)
            && (other.components.is_empty()
                || other
                    .components
                    .iter()
                    .any(|component| self.components.contains(component)))
    }

    /// With the order of options and components taken out.
    fn canonical(&self) -> Self {
        let mut sorted = self.clone();
        sorted.options.sort();
        sorted.components.sort();
        sorted.uri.truncate(self.uri.trim_end_matches('/').len());
        sorted
    }

    fn settings(&self) -> Map {
        let architectures = Vec::from_iter(
            self.option("arch")
                .into_iter()
                .flat_map(|names| names.split(',')),
        );
        map! {
            "comps" => self.components.clone(), "disabled" => self.disabled, "uri" => &self.uri, "line" => self.to_string(),
            "architectures" => architectures, "signedby" => self.option("signed-by").unwrap_or_default(),
        }
    }
}

impl fmt::Display for Source {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            out,
            "{}{}",
            if self.disabled { "# " } else { "" },
            self.kind
        )?;
        if !self.options.is_empty() {
            write!(out, " [{}]", self.options.join(" "))?;
        }
        write!(out, " {} {}", self.uri, self.suite)?;
        self.components
            .iter()
            .try_for_each(|component| write!(out, " {component}"))?;
        if !self.comment.is_empty() {
            write!(out, " # {}", self.comment)?;
        }
        Ok(())
    }
}

fn source_files() -> Result<Vec<(PathBuf, Vec<String>)>> {
    let paths = [PathBuf::from(MAIN_LIST)]
        .into_iter()
        .chain(files("/etc/apt/sources.list.d/*.list"));
    paths
        .map(|path| config_file::read_lines(&path).map(|lines| (path, lines)))
        .collect()
}

fn wanted(call: &StateCall) -> Result<Source> {
    let (params, mut source) = (&call.params, Source::named(&call.name)?);
    source.disabled = !is_enabled(params)?;
    source.suite = params.text("dist")?.unwrap_or(source.suite);
    source.uri = params.text("uri")?.unwrap_or(source.uri);
    let trimmed = |argument| {
        anyhow::Ok(Vec::from_iter(
            list(params, argument)?
                .iter()
                .map(|word| word.trim().to_owned()),
        ))
    };
    if params.get("comps").is_some() {
        source.components = trimmed("comps")?;
    }
    for (name, value) in [
        ("arch", trimmed("architectures")?.join(",")),
        ("signed-by", trimmed("signedby")?.join(",")),
    ] {
        if !value.is_empty() {
            source
                .options
                .retain(|option| !option.starts_with(&format!("{name}=")));
            source.options.push(format!("{name}={value}"));
        }
    }
    if params.get("comments").is_some() {
        source.comment = params.texts("comments")?.join(" ");
    }
    Source::named(&source.to_string())
}

pub fn managed<'a>(machine: &'a Machine, call: &'a StateCall) -> Result<Option<Plan<'a>>> {
    let (params, mut wanted) = (&call.params, wanted(call)?);
    let chosen_file = params.text("file")?.map(PathBuf::from);
    let mut found = Vec::new();
    for (path, lines) in source_files()? {
        let entries = lines
            .iter()
            .enumerate()
            .filter_map(|(index, line)| Some((index, Source::parse(line)?)));
        found.extend(
            entries
                .filter(|(_, source)| source.overlaps(&wanted))
                .map(|(index, source)| (path.clone(), index, source)),
        );
    }
    // A live entry matters more than one that is commented out.
    let found = found
        .into_iter()
        .min_by_key(|(path, _, source)| (source.disabled, chosen_file.as_ref() != Some(path)));
    let file = found
        .as_ref()
        .map(|(path, ..)| path.clone())
        .or(chosen_file.clone())
        .unwrap_or(MAIN_LIST.into());
    let mut lines = config_file::read_lines(&file)?;
    let mut changes = match &found {
        Some((_, index, current)) => {
            if wanted.comment.is_empty() {
                wanted.comment.clone_from(&current.comment);
            }
            if current.canonical() == wanted.canonical() {
                wanted = current.clone();
            }
            lines.splice(index..=index, [wanted.to_string()]);
            differences(&current.settings(), &wanted.settings())
        }
        None => {
            lines.push(wanted.to_string());
            map! { "repo" => &call.name }
        }
    };
    if params.flag("clean_file", false) && chosen_file.context("'clean_file' needs 'file'")? == file
    {
        if lines
            .iter()
            .filter_map(|line| Source::parse(line))
            .any(|other| !other.disabled && other != wanted)
        {
            changes.insert("repo", &call.name);
        }
        lines = vec![wanted.to_string()];
    }
    let key_file = key_file(params, &wanted)?;
    if changes.is_empty() {
        let Some(missing) = key_file.as_ref().filter(|path| !path.exists()) else {
            return Ok(None);
        };
        changes.insert("key", missing.display().to_string());
    }
    let apply = move || {
        if let Some(path) = key_file {
            install_key(machine, params, &path)?;
        }
        config_file::write_lines(crate::system::Permit::unconverted(), &file, &lines)
    };
    Ok(Some(Plan {
        changes,
        apply: Box::new(apply),
    }))
}

/// Where the state's key belongs: at `signed-by`, or else among the keys that `apt-key` would trust.
fn key_file(params: &Params, source: &Source) -> Result<Option<PathBuf>> {
    match (params.text("key_url")?, params.get("key_text")) {
        (None, None) => return Ok(None),
        (Some(_), Some(_)) => bail!("You may not use both \"key_url\" and \"key_text\" argument."),
        (Some(url), _) if url.starts_with("http:") && !params.flag("allow_insecure_key", true) => {
            bail!("'key_url' uses http, and 'allow_insecure_key' is False")
        }
        _ => {}
    }
    match source.option("signed-by") {
        Some(path) if path.starts_with('/') && !path.contains(',') => Ok(Some(path.into())),
        Some(other) => bail!("signed-by={other} is not the path of one file to put the key in"),
        None if !params.flag("aptkey", true) => {
            bail!("missing 'signedby' option when apt-key is missing")
        }
        None => {
            let name = crate::system::download::redact(&source.uri)
                .replace(|c: char| !c.is_ascii_alphanumeric(), "_");
            Ok(Some(format!("/etc/apt/trusted.gpg.d/{name}.gpg").into()))
        }
    }
}

fn install_key(machine: &Machine, params: &Params, path: &Path) -> Result<()> {
    let key = match params.text("key_url")? {
        Some(url) => source::Source::new(machine, params, &url)?.read(None)?,
        None => params.required_text("key_text")?.into_bytes(),
    };
    // apt goes by the file's ending: only `.asc` may be armored.
    let key = match str::from_utf8(&key)
        .ok()
        .filter(|text| text.contains(ARMOR))
    {
        Some(_) if path.extension().is_some_and(|ending| ending == "asc") => key,
        Some(armored) => dearmor(armored)?,
        // Every OpenPGP packet starts with a set high bit.
        None if key.first().is_some_and(|byte| byte & 0x80 != 0) => key,
        None => bail!("the key is not an OpenPGP public key"),
    };
    config_file::write(crate::system::Permit::unconverted(), path, &key)
}

fn dearmor(armored: &str) -> Result<Vec<u8>> {
    let mut key = Vec::new();
    for block in armored.split(ARMOR).skip(1) {
        let lines = block
            .lines()
            .map(str::trim)
            .take_while(|line| !line.starts_with(['=', '-']));
        let encoded = String::from_iter(lines.filter(|line| !line.contains(':')));
        key.extend(
            base64::engine::general_purpose::STANDARD
                .decode(encoded)
                .context("the key's armor is damaged")?,
        );
    }
    Ok(key)
}

/// The files that hold the repository, with the lines that they would have without it.
pub fn without(name: &str) -> Result<Vec<(PathBuf, Vec<String>)>> {
    let unwanted = Source::named(name)?;
    let mut edits = Vec::new();
    for (path, lines) in source_files()? {
        let kept = Vec::from_iter(lines.iter().filter_map(|line| match Source::parse(line) {
            Some(mut source)
                if source.overlaps(&unwanted)
                    && source.option("arch") == unwanted.option("arch") =>
            {
                source.components.retain(|component| {
                    !unwanted.components.is_empty() && !unwanted.components.contains(component)
                });
                (!source.components.is_empty()).then(|| source.to_string())
            }
            _ => Some(line.clone()),
        }));
        if kept != lines {
            edits.push((path, kept));
        }
    }
    Ok(edits)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn sources_keep_every_part() {
        let line = "# deb [arch=amd64 signed-by=/k.gpg] tor+https://example.org/debian bookworm main contrib # why";
        let source = Source::parse(line).unwrap();
        assert_eq!(source.option("signed-by"), Some("/k.gpg"));
        assert_eq!(source.to_string(), line);
        assert_eq!(Source::parse("# deb packages are fine"), None);
    }

    #[test]
    fn armor_comes_off() {
        let armored = format!(
            "{ARMOR}\r\nComment: x\r\n\r\nmQEC\r\nAw==\r\n=AAAA\r\n-----END PGP PUBLIC KEY BLOCK-----"
        );
        assert_eq!(dearmor(&armored).unwrap(), [0x99, 1, 2, 3]);
    }
}
