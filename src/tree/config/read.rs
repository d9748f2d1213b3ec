//! Reading configuration files and following their includes.

use std::fs::File;
use std::io::{ErrorKind, Read};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};

use super::items_of;
use crate::data::limits::MAX_TEXT_BYTES;
use crate::data::{Map, ParseError, Value, merge, text, yaml};
use crate::render::SourceError;
use crate::system::glob;

const MAX_INCLUDE_DEPTH: usize = 32;

/// A YAML file of options or grains; `None` when there is no such file.
pub fn read_mapping(path: &Path) -> Result<Option<Map>> {
    match read_parsed(path, yaml::parse)? {
        None => Ok(None),
        Some(Value::Null) => Ok(Some(Map::new())),
        Some(Value::Map(map)) => Ok(Some(map)),
        Some(other) => bail!(
            "{}: expected lines of 'name: value', but found a {}",
            path.display(),
            other.type_name()
        ),
    }
}

/// `FILE:LINE` of the last setting of `option` that `is_wrong`. Merging forgets where a value is
/// from, so the files are read again.
pub fn place_of(
    option: &str,
    files: &[PathBuf],
    is_wrong: impl Fn(&Value) -> bool,
) -> Option<String> {
    files.iter().rev().find_map(|path| {
        let document = read_parsed(path, yaml::parse_document).ok()??;
        document.value.get(option).filter(|value| is_wrong(value))?;
        let line = document.lines.find(&[&option.into()])?;
        Some(format!("{}:{line}", path.display()))
    })
}

fn read_parsed<T>(path: &Path, parse: fn(&str) -> Result<T, ParseError>) -> Result<Option<T>> {
    let origin = path.to_string_lossy();
    // One byte too many is enough for it to be refused.
    let mut bytes = Vec::new();
    let read = |file: File| file.take(MAX_TEXT_BYTES as u64 + 1).read_to_end(&mut bytes);
    match File::open(path).and_then(read) {
        Err(error) if error.kind() == ErrorKind::NotFound => return Ok(None),
        read => read.with_context(|| format!("cannot read {origin}"))?,
    };
    let parsed = text::decode(&bytes).and_then(|text| parse(&text::unix_newlines(&text)));
    let located = |error: ParseError| {
        // Options hold passwords too.
        let mut error = SourceError::new(&origin, "", error);
        error.hide_values();
        error
    };
    Ok(Some(parsed.map_err(located)?))
}

/// As in Salt, the drop-ins add to each other, lists included, and an option that they set
/// replaces the main file's whole. Also returns the files, in the order of reading.
pub fn with_includes(
    main_file: &Path,
    mut main: Map,
    first_drop_in: Map,
) -> Result<(Map, Vec<PathBuf>)> {
    let mut files = vec![main_file.to_owned()];
    let usual = Value::from(format!(
        "{}.d/*.conf",
        main_file.file_name().unwrap_or_default().display()
    ));
    let drop_ins = main.get("default_include").unwrap_or(&usual);
    let drop_ins = include(drop_ins, main_file, first_drop_in, 0, &mut files)?;
    let named = main.get("include").unwrap_or(&Value::Null);
    let named = include(named, main_file, Map::new(), 0, &mut files)?;
    main.extend(drop_ins);
    main.extend(named);
    Ok((main, files))
}

fn include(
    patterns: &Value,
    from: &Path,
    mut merged: Map,
    depth: usize,
    files: &mut Vec<PathBuf>,
) -> Result<Map> {
    ensure!(
        depth < MAX_INCLUDE_DEPTH,
        "{}: 'include' goes deeper than the limit of {MAX_INCLUDE_DEPTH} files; does it include itself?",
        from.display()
    );
    for pattern in items_of(patterns) {
        for path in glob::expand(&from.with_file_name(pattern.to_string())) {
            let mut options = read_mapping(&path)?.unwrap_or_default();
            files.push(path.clone());
            if let Some(nested) = options.get("include") {
                let nested = include(nested, &path, Map::new(), depth + 1, files)?;
                options.extend(nested);
            }
            merge::update(&mut merged, options, true);
        }
    }
    Ok(merged)
}
