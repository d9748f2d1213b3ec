//! `qubesctl pull`: a tree that is edited in a qube takes the place of a directory in dom0.

mod difference;
mod swap;

use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result};
use clap::Args;

use super::commands::Subcommand;
use super::flags::Flags;
use super::{console, document};
use crate::dispatch::Task;
use crate::dispatch::dom0::local::Tree;
use crate::dispatch::dom0::{Dom0Lock, Event, QubeReport, Reporter, fetch, interrupt};
use crate::output::Style;
use crate::qubes::DOM0;
use crate::system::Permit;

pub const COMMAND: Subcommand = Subcommand {
    form: "pull QUBE:DIR",
    summary: "Bring a tree from a qube that you trust into dom0",
    flags: PullFlags::augment_args,
    run: |tree, flags, _| match run(tree, flags) {
        Err(_) | Ok(1) if interrupt::is_cancelled() => Ok(interrupt::EXIT_CODE),
        ended => ended,
    },
};

const TIME_LIMIT: Duration = Duration::from_secs(300);

#[derive(Args)]
struct PullFlags {
    /// The directory in dom0 to replace
    #[arg(long, value_name = "DIR", default_value = "/srv/user_salt")]
    to: PathBuf,
}

fn run(tree: &Tree, flags: &Flags) -> Result<u8> {
    let source = match flags.arguments() {
        [source] => source.split_once(':').filter(|(_, path)| !path.is_empty()),
        _ => None,
    };
    let Some((qube, path)) = source else {
        return document::usage_error("pull takes one QUBE:DIR, such as dev:/home/user/salt");
    };
    if qube == DOM0 || tree.admin.qube(qube)?.is_none() {
        return document::usage_error(&format!("there is no qube '{qube}' to pull from"));
    }
    let destination = swap::resolve(&flags.own::<PullFlags>()?.to)?;
    let home = Path::new("/home").join(tree.admin.property(qube, "default_user")?.value);
    let path = home.join(path.strip_prefix("~/").unwrap_or(path));
    let (path, shown) = (path.to_string_lossy(), destination.display());

    interrupt::listen(console::complain)?;
    let limit = flags.run.timeout.unwrap_or(TIME_LIMIT);
    let tell = |qube: &str, text: &str| Notes.event(qube, &Event::Note(text));
    let pulled = fetch::fetch_tree(&tree.admin, qube, &path, limit, tell)
        .with_context(|| format!("cannot pull {qube}:{path}, so {shown} is as it was"))?;

    let mut changes = Ok(0);
    console::print(flags.wants_color(), |page| {
        changes = difference::show(&destination, &pulled, |style, line| {
            page.line(style, line.as_str())
        });
    });
    let say = |text: String| console::print(false, |page| page.line(Style::Plain, &text));
    if changes? == 0 && destination.exists() {
        say(format!("{shown} is already the same as {qube}:{path}."));
        return Ok(0);
    }
    let question = format!("Replace {shown} with this tree, and so trust {qube} with dom0?");
    if interrupt::is_cancelled()
        || !console::confirm(&question, flags.yes)?
        || interrupt::is_cancelled()
    {
        say(format!("{shown} is as it was."));
        return Ok(1);
    }
    // A run that is under way must not see half of each tree.
    let _lock = Dom0Lock::take(&Task::highstate(), &Notes)?;
    #[expect(clippy::disallowed_methods, reason = "the user has just agreed")]
    let kept = swap::replace(Permit::grant(), &destination, &pulled)?;
    let mut text = format!("{shown} now has the tree of {qube}.");
    for (place, path) in kept.iter().enumerate() {
        let which = match place {
            0 => "The tree before it",
            _ => "An older one, with work done in dom0,",
        };
        text += &format!(" {which} is in {}.", path.display());
    }
    say(text);
    Ok(0)
}

/// Prints dom0's remarks, and has no results to show.
struct Notes;

impl Reporter for Notes {
    fn planned(&self, _: &[&str]) {}

    fn event(&self, qube: &str, event: &Event) {
        if let Event::Note(text) = event {
            console::complain(&format!("{qube}: {text}"));
        }
    }

    fn finished(&self, _: &mut QubeReport) {}
}
