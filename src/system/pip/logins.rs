//! Keeps a URL that holds a password off pip's command line, which anybody can read.

use std::io::Write;

use anyhow::{Result, ensure};

use super::{Pip, PipRequest};
use crate::system::download::redact;
use crate::system::process::{self, Finished, Program};
use crate::system::{Purpose, running_as, scratch};

/// A file of requirements can hold these options.
const FOR_A_FILE: [&str; 4] = [
    "--editable",
    "--extra-index-url",
    "--find-links",
    "--requirement",
];

impl Pip {
    /// Runs `pip`, which is an `install`, with all that `request` has.
    pub(super) fn run(
        &self,
        mut pip: Program,
        request: &PipRequest,
        purpose: Purpose,
    ) -> Result<Finished> {
        let has_login = |word: &str| redact(word) != word;
        let (mut lines, packages): (Vec<_>, Vec<_>) = request
            .packages
            .iter()
            .cloned()
            .partition(|it| has_login(it));
        for word in request.options.words().iter().chain(&request.files.words) {
            pip = match word.split_once('=') {
                Some(("--index-url", url)) if has_login(url) => pip.env("PIP_INDEX_URL", url),
                Some(("--proxy", url)) if url.contains('@') => pip.env("PIP_PROXY", url),
                Some((option, url)) if has_login(url) && FOR_A_FILE.contains(&option) => {
                    lines.push(format!("{option}={}", shlex::try_quote(url)?));
                    pip
                }
                _ => pip.arg(word),
            };
        }
        if lines.is_empty() {
            return pip.arg("--").args(packages).run(purpose);
        }
        ensure!(
            !lines.concat().contains(['\n', '\r']),
            "a URL cannot hold a line break"
        );
        let mut file = scratch::file()?;
        writeln!(file, "{}", lines.join("\n"))?;
        let owner = self.user.clone().or_else(running_as::default_user);
        let owner = owner.as_deref().map(process::user_named).transpose()?;
        scratch::hand_over(&file, 0o400, owner.map(|owner| owner.uid.as_raw()))?;
        let pip = pip.arg("--requirement").arg(file.path());
        pip.arg("--").args(packages).run(purpose)
    }
}
