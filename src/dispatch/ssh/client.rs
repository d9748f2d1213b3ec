//! The `ssh` command line. No password is ever on it.

use std::fs::File;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::Command;

use anyhow::Result;

use super::host::RosterHost;
use super::ssh_config;
use crate::system::Purpose;
use crate::system::process::Program;
use crate::tree::Config;

/// The system's `ssh`, so that its configuration, its agent and jump hosts all apply.
pub fn command(config: &Config, host: &RosterHost, remote_command: &str) -> Result<Command> {
    // The stream is binary, so it can have no terminal and no escape character.
    let mut ssh = Program::new("ssh").args(["-T", "-e", "none", "-l", &host.user]);
    let is_own_file = ssh_config::path(config) != from_home(ssh_config::USUAL_FILE);
    if is_own_file && config.text("roster").as_deref() == Some("sshconfig") {
        ssh = ssh.args(["-F", &ssh_config::path(config)]);
    }
    if let Some(port) = host.port {
        ssh = ssh.args(["-p", &port.to_string()]);
    }
    if let Some(key) = host
        .key
        .as_deref()
        .map(from_home)
        .or_else(|| salts_key(config))
    {
        ssh = ssh.args(["-i", &key]);
    }
    for forward in &host.remote_port_forwards {
        ssh = ssh.args(["-R", forward]);
    }
    for option in options(config, host) {
        ssh = ssh.args(["-o", &option]);
    }
    // What runs at the far end decides for itself whether it may write.
    let mut command = (ssh.args(["--", &host.address, remote_command])).command(Purpose::Look)?;
    // Out of reach of the terminal's Ctrl-C, which must not cut a running state short.
    command.process_group(0);
    Ok(command)
}

/// For `ssh`, the first setting of an option counts.
fn options(config: &Config, host: &RosterHost) -> Vec<String> {
    let mut options = vec!["RemoteCommand=none".to_owned()];
    options.extend(host.ssh_options.iter().cloned());
    if config.flag("no_host_keys") {
        options
            .extend(["StrictHostKeyChecking=no", "UserKnownHostsFile=/dev/null"].map(String::from));
    } else if config.flag("ignore_host_keys") {
        // Salt says `no`, which lets a changed key through too.
        options.push("StrictHostKeyChecking=accept-new".to_owned());
    }
    if let Some(file) = config.text("known_hosts_file") {
        options.push(format!("UserKnownHostsFile={:?}", from_home(&file)));
    }
    options.push(format!("ConnectTimeout={}", host.timeout.as_secs()));
    if let Some((interval, count)) = host.keepalive {
        options.push(format!("ServerAliveInterval={interval}"));
        options.push(format!("ServerAliveCountMax={count}"));
    }
    if !host.remote_port_forwards.is_empty() {
        // Or the states would talk to whatever else holds that port on the host.
        options.push("ExitOnForwardFailure=yes".to_owned());
    }
    if host.identities_only {
        options.push("IdentitiesOnly=yes".to_owned());
    }
    // A wrong or empty password, tried again and again, gets an address banned.
    let passwords = if host.password.is_some() { "yes" } else { "no" };
    options.push(format!("PasswordAuthentication={passwords}"));
    options.push(format!("KbdInteractiveAuthentication={passwords}"));
    options.push("NumberOfPasswordPrompts=1".to_owned());
    options
}

/// The key that Salt's salt-ssh made for itself, which hosts may know already.
fn salts_key(config: &Config) -> Option<String> {
    let root = config.text("root_dir").unwrap_or_default();
    let pki = config
        .text("pki_dir")
        .unwrap_or_else(|| "/etc/salt/pki/master".to_owned());
    let below_root = pki
        .strip_prefix(&root)
        .unwrap_or(&pki)
        .trim_start_matches('/');
    let key = Path::new(&root).join(below_root).join("ssh/salt-ssh.rsa");
    File::open(&key).ok().map(|_| key.display().to_string())
}

pub fn from_home(path: &str) -> String {
    match (path.strip_prefix("~/"), std::env::home_dir()) {
        (Some(rest), Some(home)) => home.join(rest).display().to_string(),
        _ => path.to_owned(),
    }
}
