//! qrexec calls that qubes make, to dom0 or to each other.

use std::fs::File;
use std::io::{Read, Write};
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, Result, anyhow};
use serde::{Deserialize, Serialize};

use super::model::DOM0;
use super::{Qubesd, policy, server};
use crate::machine::job::{self, Job};
use crate::machine::wire::{self, Request};
use crate::paths;

const REFUSED: u8 = 126;

/// Comes with the caller's three streams. The source is taken on trust: this is no security boundary.
#[derive(Serialize, Deserialize)]
pub struct ServiceCall {
    pub source: String,
    pub target: String,
    pub service: String,
}

/// Serves in the background until the process ends.
pub fn start(qubesd: &Arc<Qubesd>) -> Result<()> {
    let qubesd = Arc::clone(qubesd);
    server::listen(Path::new(paths::UPLINK), move |connection| {
        if let Ok(code) =
            wire::receive(&connection).and_then(|(call, streams)| serve(&qubesd, &call, streams))
        {
            wire::answer(&connection, code);
        }
    })
}

fn serve(qubesd: &Arc<Qubesd>, call: &ServiceCall, streams: Vec<OwnedFd>) -> Result<u8> {
    let streams: [OwnedFd; 3] = streams
        .try_into()
        .map_err(|_| anyhow!("a call needs three streams"))?;
    let [input, output, mut errors] = streams.map(File::from);
    if call.service == "qubes.NotifyUpdates" {
        let mut count = String::new();
        input.take(128).read_to_string(&mut count)?;
        let noted = count
            .trim()
            .parse::<u64>()
            .map(|count| qubesd.model().note_updates(&call.source, count > 0));
        return Ok(u8::from(!matches!(noted, Ok(Ok(())))));
    }
    let Some((agent, job)) = admit(qubesd, call) else {
        errors.write_all(b"Request refused\n")?;
        return Ok(REFUSED);
    };
    wire::send(
        &agent,
        &Request::Run(job),
        &[input.as_fd(), output.as_fd(), errors.as_fd()],
    )?;
    drop((input, output, errors));
    wire::exit_code(&agent).context("the target stopped")
}

/// Asks the policy, starts the target if it may, and connects to its agent.
fn admit(qubesd: &Arc<Qubesd>, call: &ServiceCall) -> Option<(UnixStream, Job)> {
    let service = call.service.replace(
        |c: char| !c.is_ascii_alphanumeric() && !"_.+-".contains(c),
        "_",
    );
    let grant = policy::decide(
        &qubesd.model(),
        &qubesd.dom0_root,
        &call.source,
        &call.target,
        &service,
    )?;
    let agent = if grant.target == DOM0 {
        UnixStream::connect(
            qubesd
                .dom0_root
                .join(paths::inside::AGENT.trim_start_matches('/')),
        )
        .ok()?
    } else {
        if grant.autostart {
            qubesd.start(&grant.target).ok()?;
        }
        qubesd
            .model()
            .qubes
            .get(&grant.target)?
            .domain
            .as_ref()?
            .machine
            .connect()
            .ok()?
    };
    let scripts = qubesd
        .faults()
        .and_then(|faults| faults.of_qube(&grant.target))
        .ok()?
        .services;
    let user = grant.user.as_deref().unwrap_or(job::DEFAULT_USER);
    Some((
        agent,
        Job::service(
            user,
            &service,
            &call.source,
            qubesd.model().release,
            &scripts,
        ),
    ))
}
