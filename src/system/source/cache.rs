//! Where a machine keeps what it has fetched.

use std::path::PathBuf;

use anyhow::{Result, ensure};

use super::SourceHost;
use crate::data::Value;

/// Salt's `cachedir`.
pub fn cache_directory(host: &dyn SourceHost) -> PathBuf {
    let configured = host.options().get("cachedir").and_then(Value::as_str);
    configured.unwrap_or("/var/cache/salt/minion").into()
}

/// Where Salt would keep a copy of `url`.
pub fn place_in_cache(host: &dyn SourceHost, url: &str, saltenv: &str) -> Result<PathBuf> {
    let relative = match url.strip_prefix("salt://") {
        Some(rest) => {
            let (path, saltenv) = rest.split_once("?saltenv=").unwrap_or((rest, saltenv));
            format!("files/{saltenv}/{}", path.trim_matches('/'))
        }
        None => {
            let (_, address) = url.split_once("://").unwrap_or(("", url));
            let (server, path) = address.split_once('/').unwrap_or((address, ""));
            let server = server.rsplit('@').next().unwrap_or(server);
            let (server, path) = (server.replace(':', ""), path.replace('?', "-"));
            format!("extrn_files/{saltenv}/{server}/{path}")
        }
    };
    ensure!(
        relative.split('/').all(|part| part != ".."),
        "a URL with '..' cannot be cached"
    );
    Ok(cache_directory(host).join(relative))
}
