//! One host's fields, checked so that none can become an ssh option or shell code.

use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};

use crate::data::arguments::FromValue;
use crate::data::spelling::nearest;
use crate::data::{Map, Value};

/// It has no `Debug`, since it holds passwords.
pub struct RosterHost {
    pub address: String,
    pub port: Option<u16>,
    pub user: String,
    /// `priv`; `None` leaves the choice to `ssh` and its agent.
    pub key: Option<String>,
    pub key_password: Option<String>,
    /// For the login, and for sudo.
    pub password: Option<String>,
    pub identities_only: bool,
    /// For connecting, and never for a running state.
    pub timeout: Duration,
    /// The interval in seconds, and how many may go unanswered.
    pub keepalive: Option<(u32, u32)>,
    pub ssh_options: Vec<String>,
    pub remote_port_forwards: Vec<String>,
    /// Whom sudo is to run the agent as, if it is to be used.
    pub sudo_user: Option<String>,
    pub umask: Option<u32>,
    pub path: Option<String>,
    /// A script on the calling machine, and its arguments.
    pub pre_flight: Option<(String, Vec<String>)>,
}

struct RosterFields<'a>(&'a Map);

impl RosterHost {
    /// As in Salt, a field that is not known is ignored.
    pub fn of(id: &str, fields: &Map) -> Result<Self> {
        let fields = RosterFields(fields);
        ensure!(!fields.flag("winrm", false)?, "'winrm' is not supported");
        // The roster merges it with the options for every host, and would pass over a wrong one.
        fields.get::<Map>("minion_opts")?;
        let address = fields.get("host")?.unwrap_or_else(|| id.to_owned());
        let user = fields.get("user")?.unwrap_or_else(|| "root".to_owned());
        let sudo_user = fields
            .get("sudo_user")?
            .unwrap_or_else(|| "root".to_owned());
        let keepalive = (
            fields.get("keepalive_interval")?.unwrap_or(60),
            fields.get("keepalive_count_max")?.unwrap_or(3),
        );
        let port = fields.get::<u32>("port")?.map(u16::try_from).transpose();
        let seconds = fields
            .get::<f64>("timeout")?
            .filter(|seconds| *seconds > 0.0);
        let script_arguments = fields.words("ssh_pre_flight_args")?;
        Ok(Self {
            address: plain("host", address, "._-:%")?,
            port: port.context("'port' is over 65535")?,
            user: plain("user", user, "._-@")?,
            key: (fields.get("priv")?).filter(|key: &String| key != "agent-forwarding"),
            key_password: fields.password("priv_passwd")?,
            password: fields.password("passwd")?,
            identities_only: fields.flag("identities_only", false)?,
            timeout: Duration::from_secs(seconds.unwrap_or(65.0).ceil().min(86400.0) as u64),
            keepalive: fields.flag("keepalive", true)?.then_some(keepalive),
            ssh_options: fields.list("ssh_options").map(unquoted).collect(),
            remote_port_forwards: (fields.list("remote_port_forwards"))
                .flat_map(|list| Vec::from_iter(list.split(',').map(|one| one.trim().to_owned())))
                .map(|forward| plain("remote_port_forwards", forward, "._-:/[]*"))
                .collect::<Result<_>>()?,
            sudo_user: (fields.flag("sudo", false)?)
                .then(|| plain("sudo_user", sudo_user, "._-@"))
                .transpose()?,
            umask: fields.given("cmd_umask").map(umask).transpose()?,
            path: fields.get("set_path")?.map(search_path).transpose()?,
            pre_flight: (fields.get("ssh_pre_flight")?).map(|script| (script, script_arguments)),
        })
    }
}

/// Without one of these fields, a run goes to another machine or account than was meant.
pub fn refuse_slips(own: &Map) -> Result<()> {
    const DECISIVE: [&str; 6] = ["host", "port", "user", "sudo", "sudo_user", "minion_opts"];
    // A list is the user's own data, such as `ports`.
    for (name, _) in own.iter().filter(|(_, value)| value.as_list().is_none()) {
        let lacking = DECISIVE.iter().filter(|field| !own.contains(field));
        let name = name.to_text();
        if let Some(meant) = nearest(&name, lacking).filter(|_| !DECISIVE.contains(&&*name)) {
            bail!("a roster has no field '{name}'; did you mean '{meant}'?");
        }
    }
    Ok(())
}

impl RosterFields<'_> {
    /// Salt's own defaults are empty texts.
    fn given(&self, name: &str) -> Option<&Value> {
        let value = self.0.get(name);
        value.filter(|value| !value.is_null() && value.as_str() != Some(""))
    }

    fn get<T: FromValue>(&self, name: &str) -> Result<Option<T>> {
        let parsed = self.given(name).map(|value| T::from_value(name, value));
        parsed.transpose()
    }

    fn flag(&self, name: &str, default: bool) -> Result<bool> {
        Ok(self.get(name)?.unwrap_or(default))
    }

    fn list(&self, name: &str) -> impl Iterator<Item = String> {
        let items = self.given(name).map(Value::one_or_many);
        items.unwrap_or_default().iter().map(Value::to_string)
    }

    fn words(&self, name: &str) -> Result<Vec<String>> {
        match self.given(name).and_then(Value::as_str) {
            Some(line) => shlex::split(line).with_context(|| format!("'{name}' has an open quote")),
            None => Ok(self.list(name).collect()),
        }
    }

    /// No message quotes it.
    fn password(&self, name: &str) -> Result<Option<String>> {
        match self.given(name) {
            None => Ok(None),
            Some(Value::Str(text)) if !text.contains(['\n', '\r', '\0']) => {
                Ok(Some(text.to_string()))
            }
            Some(Value::Int(number)) => Ok(Some(number.to_string())),
            Some(_) => bail!("'{name}' must be one line of text; put it in quotes"),
        }
    }
}

/// `ssh` puts names into the shell command of a `ProxyCommand`, so quoting them is not enough.
fn plain(field: &str, text: String, punctuation: &str) -> Result<String> {
    let is_allowed = |c: char| c.is_ascii_alphanumeric() || punctuation.contains(c);
    ensure!(
        !text.starts_with('-') && text.chars().all(is_allowed),
        "'{field}' is {text:?}, but may hold only letters, digits and {punctuation}, and not begin with -"
    );
    Ok(text)
}

/// Salt splits its `ssh` command line as a shell would, so rosters have `ProxyCommand="ssh ..."`.
/// Here an entry is always one option, whatever it holds.
fn unquoted(option: String) -> String {
    match shlex::split(&option).as_deref() {
        Some([word]) => word.clone(),
        _ => option,
    }
}

/// Salt takes a number as it is, 63 for `077`. Its YAML reads `0077` as 77, which would take rights
/// from the owner and is never meant.
fn umask(value: &Value) -> Result<u32> {
    let mask = match value {
        Value::Int(number @ 0..64) => u32::try_from(*number).ok(),
        other => u32::from_str_radix(other.to_text().trim_start_matches("0o"), 8).ok(),
    };
    let mask = mask.filter(|mask| *mask <= 0o777);
    mask.with_context(|| format!("'cmd_umask' is {value}, which is no umask"))
}

/// It goes between double quotes in the host's shell.
fn search_path(path: String) -> Result<String> {
    let variables = ["$PATH", "${PATH}", "$HOME", "${HOME}"];
    let literal =
        (variables.iter()).fold(path.clone(), |rest, variable| rest.replace(variable, "/"));
    plain("set_path", literal, "._-:/+ ").map(|_| path)
}
