//! The throw-away directory in which a case runs.

use std::collections::BTreeMap;
use std::fs::{self, Permissions};
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Result, ensure};
use nix::unistd::{getegid, geteuid};
use serde_json::{Map, Value, json};
use sha2::{Digest, Sha256};
use tempfile::TempDir;
use walkdir::WalkDir;

use crate::case::Case;
use crate::program::Output;

pub const SYSTEM_PATH: &str = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin";
const LONGEST_RECORDED_TEXT: usize = 4096;

pub struct Scratch {
    directory: TempDir,
}

impl Scratch {
    pub fn new(case: &Case) -> Result<Self> {
        let directory = tempfile::Builder::new()
            .prefix("salt-case-")
            .permissions(Permissions::from_mode(0o755))
            .tempdir()?;
        let scratch = Self { directory };
        for name in ["salt", "user", "pillar", "work", "home", "root"] {
            fs::create_dir(scratch.path(name))?;
        }
        let mut config = json!({
            "id": "minion",
            "file_client": "local",
            "root_dir": "@ROOT@/root",
            "file_roots": {"base": ["@ROOT@/salt"], "user": ["@ROOT@/user"]},
            "pillar_roots": {"base": ["@ROOT@/pillar"]},
        });
        for (key, value) in &case.config {
            config[key] = value.clone();
        }
        scratch.write("etc/minion", &config.to_string())?;
        if let Some(text) = &case.sls {
            scratch.write("salt/case.sls", text)?;
        }
        for (name, text) in &case.files {
            scratch.write(name, text)?;
        }
        if let Some(script) = &case.setup {
            let output = scratch.shell(script)?;
            ensure!(output.exit == 0, "the setup failed: {}", output.stderr);
        }
        Ok(scratch)
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.directory.path().join(name)
    }

    fn write(&self, name: &str, text: &str) -> Result<()> {
        let path = self.path(name);
        fs::create_dir_all(path.parent().unwrap_or(&path))?;
        fs::write(&path, self.expand(text))?;
        if name.starts_with("bin/") {
            fs::set_permissions(&path, Permissions::from_mode(0o755))?;
        }
        Ok(())
    }

    /// Replaces the placeholders by this run's paths.
    pub fn expand(&self, text: &str) -> String {
        text.replace("@WORK@", "@ROOT@/work")
            .replace("@ROOT@", &self.directory.path().to_string_lossy())
    }

    /// Replaces this run's paths by the placeholders.
    pub fn abbreviate(&self, text: &str) -> String {
        text.replace(&*self.directory.path().to_string_lossy(), "@ROOT@")
            .replace("@ROOT@/work", "@WORK@")
    }

    pub fn environment(&self) -> BTreeMap<&'static str, String> {
        BTreeMap::from([
            ("PATH", self.expand(&format!("@ROOT@/bin:{SYSTEM_PATH}"))),
            ("HOME", self.expand("@ROOT@/home")),
            (
                "TMPDIR",
                std::env::temp_dir().to_string_lossy().into_owned(),
            ),
            ("LANG", "C.UTF-8".to_owned()),
            ("SHELL", "/bin/sh".to_owned()),
        ])
    }

    pub fn command(&self, program: &str) -> Command {
        let mut command = Command::new(program);
        command
            .current_dir(self.path("work"))
            .env_clear()
            .envs(self.environment());
        command
    }

    pub fn shell(&self, script: &str) -> Result<Output> {
        Ok(self
            .command("/bin/sh")
            .args(["-ec", &self.expand(script)])
            .output()?
            .into())
    }

    /// Everything under `work/`, one line of description each.
    pub fn snapshot(&self) -> Result<Map<String, Value>> {
        let work = self.path("work");
        let walk = WalkDir::new(&work)
            .min_depth(1)
            .sort_by_file_name()
            .into_iter();
        let mut files = Map::new();
        for entry in walk.filter_entry(|entry| entry.file_name() != ".git") {
            let path = entry?.into_path();
            let name = path.strip_prefix(&work)?.to_string_lossy().into_owned();
            files.insert(name, self.abbreviate(&describe(&path)?).into());
        }
        Ok(files)
    }
}

fn describe(path: &Path) -> Result<String> {
    let metadata = path.symlink_metadata()?;
    let mut access = format!("{:04o}", metadata.mode() & 0o7777);
    if (metadata.uid(), metadata.gid()) != (geteuid().as_raw(), getegid().as_raw()) {
        access += &format!(" {}:{}", metadata.uid(), metadata.gid());
    }
    Ok(if metadata.is_symlink() {
        format!("link {access} {}", fs::read_link(path)?.display())
    } else if metadata.is_dir() {
        format!("directory {access}")
    } else if metadata.is_file() {
        let bytes = fs::read(path)?;
        match std::str::from_utf8(&bytes) {
            Ok(text) if text.len() <= LONGEST_RECORDED_TEXT => format!("file {access} {text}"),
            _ => format!(
                "file {access} sha256:{}",
                hex::encode(Sha256::digest(&bytes))
            ),
        }
    } else {
        format!("special {access}")
    })
}
