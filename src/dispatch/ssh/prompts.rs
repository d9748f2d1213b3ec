//! Who answers what `ssh` and `sudo` ask: the roster, the person at the terminal, or nobody.

use anyhow::{Result, bail};

use super::askpass::SshQuestion;
use super::host::RosterHost;
use crate::data::SafeText;

pub trait Terminal: Sync {
    /// `None` if nobody is there to ask.
    fn ask(&self, question: &str, is_secret: bool) -> Option<String>;
}

pub struct Prompts<'a> {
    id: &'a str,
    host: &'a RosterHost,
    terminal: &'a dyn Terminal,
    has_answered_sudo: bool,
    /// What the user can do about a question that went unanswered.
    pub hint: Option<&'static str>,
}

impl<'a> Prompts<'a> {
    pub fn new(id: &'a str, host: &'a RosterHost, terminal: &'a dyn Terminal) -> Self {
        Self {
            id,
            host,
            terminal,
            has_answered_sudo: false,
            hint: None,
        }
    }

    /// A server can word a prompt of its own, but `ssh` then begins it with `(USER@HOST)`.
    pub fn answer_ssh(&mut self, question: &SshQuestion) -> Option<String> {
        let text = question.text.trim_end();
        let is_about_host_key = text.contains("(yes/no") && !text.starts_with('(');
        let (known, hint) = if is_about_host_key {
            (
                None,
                "The host key needs to be accepted: run this on a terminal, or give -i.",
            )
        } else if text.starts_with("Enter passphrase for") {
            (
                self.host.key_password.clone(),
                "The key needs its passphrase: set priv_passwd, or use an ssh agent.",
            )
        } else if text.ends_with("assword:") && !question.is_of_jump_host {
            (
                self.host.password.clone(),
                "The login needs a password: set passwd.",
            )
        } else {
            (None, "ssh asked a question that needs a terminal.")
        };
        let answer = known.or_else(|| self.ask(text, !is_about_host_key));
        if answer.is_none() {
            self.hint = Some(hint);
        }
        answer
    }

    pub fn answer_sudo(&mut self) -> Result<String> {
        if std::mem::replace(&mut self.has_answered_sudo, true) {
            bail!("sudo refused the password");
        }
        let question = format!("The password of {} for sudo:", self.host.user);
        match self
            .host
            .password
            .clone()
            .or_else(|| self.ask(&question, true))
        {
            Some(password) => Ok(password),
            None => bail!("sudo needs a password: set passwd, or give --askpass"),
        }
    }

    fn ask(&self, question: &str, is_secret: bool) -> Option<String> {
        let lines = SafeText::clean_lines(question).into_iter();
        let lines = Vec::from_iter(lines.map(|line| format!("{}: {line}", self.id)));
        self.terminal.ask(&lines.join("\n"), is_secret)
    }
}
