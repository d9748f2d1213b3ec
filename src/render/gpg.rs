//! The `gpg` renderer: decrypts each armoured message in the data with the real `gpg`.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};

use crate::data::{Map, Value, secrets};
use crate::system::Purpose;
use crate::system::process::Program;

const BEGIN: &str = "-----BEGIN PGP MESSAGE-----";
const END: &str = "-----END PGP MESSAGE-----";

pub fn decrypt(value: &mut Value, opts: &Map) -> Result<()> {
    match value {
        Value::Str(text) if text.contains(BEGIN) => *text = decrypt_text(text, opts)?,
        Value::List(items) => items.iter_mut().try_for_each(|item| decrypt(item, opts))?,
        Value::Map(map) => map.values_mut().try_for_each(|item| decrypt(item, opts))?,
        _ => {}
    }
    Ok(())
}

fn decrypt_text(mut text: &str, opts: &Map) -> Result<String> {
    let mut plain = String::new();
    while let Some(start) = text.find(BEGIN)
        && let Some(length) = text[start..].find(END)
    {
        let end = start + length + END.len();
        plain.push_str(&text[..start]);
        plain.push_str(&decrypt_message(&text[start..end], opts)?);
        text = &text[end..];
    }
    if plain.is_empty() {
        return Ok(text.to_owned());
    }
    Ok((plain + text).trim_end_matches('\n').to_owned())
}

fn decrypt_message(message: &str, opts: &Map) -> Result<String> {
    let keys = key_directory(opts);
    let finished = Program::new("gpg")
        .arg("--homedir")
        .arg(&keys)
        .args(["--batch", "--no-tty", "--decrypt"])
        .stdin(message.replace("\\n", "\n"))
        .run(Purpose::AuthorsOwn)
        .context("the gpg renderer cannot run gpg")?;
    if finished.stdout.contains(char::REPLACEMENT_CHARACTER) {
        bail!("a GPG message holds binary data; encrypt its base64 form instead");
    }
    if !finished.stdout.is_empty() {
        secrets::note_decrypted(&finished.stdout);
        return Ok(finished.stdout);
    }
    let cause = finished
        .stderr
        .lines()
        .last()
        .unwrap_or("gpg printed nothing");
    let problem = format!(
        "Could not decrypt cipher with the keys in {}: {cause}",
        keys.display()
    );
    if opts
        .get("gpg_decrypt_must_succeed")
        .is_none_or(Value::is_true)
    {
        bail!(problem);
    }
    tracing::warn!("{problem}");
    Ok(message.to_owned())
}

fn key_directory(opts: &Map) -> PathBuf {
    let path = |name| opts.get(name).and_then(Value::as_str).map(Path::new);
    let configuration = path("config_dir").or_else(|| path("conf_file")?.parent());
    path("gpg_keydir").map_or_else(
        || {
            configuration
                .unwrap_or(Path::new("/etc/salt"))
                .join("gpgkeys")
        },
        Path::to_owned,
    )
}
