//! `qubesctl selftest`: asking, a line for each check, and the report for a bug tracker.

use std::cmp::Reverse;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::Result;
use clap::Args;

use super::commands::Subcommand;
use super::flags::Flags;
use super::{console, document};
use crate::data::SafeText;
use crate::dispatch::dom0::interrupt;
use crate::dispatch::dom0::local::Tree;
use crate::dispatch::dom0::selftest::{CheckFinding, CheckResult, Selftest, TAG};
use crate::output::{Line, Style};
use crate::qubes::{Admin, DOM0};

pub const COMMAND: Subcommand = Subcommand {
    form: "selftest [TEMPLATE]",
    summary: "Try on throw-away qubes whether qubesctl works here",
    flags: SelftestFlags::augment_args,
    run: |tree, flags, _| run(tree, flags),
};

const TIME_LIMIT: Duration = Duration::from_secs(600);
const REPORT_VERSION: u32 = 1;

#[derive(Args)]
struct SelftestFlags {
    /// Write versions, results and timings to FILE, without the names of your qubes
    #[arg(long, value_name = "FILE")]
    report: Option<PathBuf>,
}

fn run(tree: &Tree, flags: &Flags) -> Result<u8> {
    let (admin, report_path) = (&tree.admin, flags.own::<SelftestFlags>()?.report);
    let mut qubes = admin.list()?;
    qubes.retain(|qube| !qube.name.starts_with(TAG));
    let mut selection = flags.selection();
    let named = flags.arguments().iter().flat_map(|names| names.split(','));
    selection.targets.extend(named.map(str::to_owned));
    if selection.is_empty() {
        selection
            .targets
            .push(admin.global_property("default_template")?.value);
    }
    let mut selected = selection.choose(admin, &qubes)?;
    selected
        .qubes
        .retain(|qube| qube.class == "TemplateVM" || selection.targets.contains(&qube.name));
    let other = selected
        .qubes
        .iter()
        .find(|qube| qube.class != "TemplateVM");
    if let Some(name) = selected.unknown.first().or(other.map(|qube| &qube.name)) {
        return document::usage_error(&format!("selftest tries templates, and '{name}' is none"));
    }
    let templates = Vec::from_iter(selected.qubes.iter().map(|qube| qube.name.as_str()));
    if templates.is_empty() {
        return document::usage_error("no template is chosen");
    }

    let print = |lines: &[Line]| console::print(flags.wants_color(), |page| page.lines(lines));
    let say = |text: &str| {
        print(&Vec::from_iter(
            text.split('\n').map(|line| Line::new(Style::Plain, line)),
        ))
    };
    say(&introduction(&templates));
    if !console::confirm("Go on?", flags.yes)? {
        return Ok(1);
    }
    interrupt::listen(console::complain)?;
    let mut report = versions();
    // Now too, so that a path that cannot be written does not cost the whole test.
    let save = |text: &str| {
        report_path
            .iter()
            .try_for_each(|path| document::write_out_file(path, text))
    };
    save(&format!("{report}\nThe selftest did not finish.\n"))?;
    let (selftest, leftovers) = Selftest::begin(admin, flags.run.timeout.unwrap_or(TIME_LIMIT))?;
    for name in leftovers {
        say(&format!("Removed {name}, which an earlier selftest left."));
    }
    let names = Vec::from_iter(qubes.iter().map(|qube| qube.name.as_str()));
    let [mut passed, mut failed, mut untried] = [0; 3];
    for (number, template) in (1..)
        .zip(templates)
        .take_while(|_| !interrupt::is_cancelled())
    {
        say(&format!("\n{template}"));
        report += &format!("\ntemplate {number}: {}\n", describe(admin, template));
        selftest.try_template(template, |result| {
            *match result.finding {
                CheckFinding::Passed => &mut passed,
                CheckFinding::Failed { .. } => &mut failed,
                CheckFinding::NotTried(_) => &mut untried,
            } += 1;
            print(&lines_of(&result, str::to_owned));
            let mut result = result;
            if let (CheckFinding::Failed { cause, .. }, "package manager") =
                (&mut result.finding, result.name)
            {
                *cause = vec![SafeText::clean(
                    "The cause is left out, since it names repositories.",
                )];
            }
            let anonymous = lines_of(&result, |cause| {
                without_names(&without_addresses(cause), &names)
            });
            report.extend(anonymous.iter().map(|line| format!("{}\n", line.text)));
        });
    }
    let totals = format!("\n{passed} passed, {failed} failed, {untried} not tried.");
    say(&totals);
    save(&format!("{report}{totals}\n"))?;
    Ok(match interrupt::is_cancelled() {
        true => interrupt::EXIT_CODE,
        false => u8::from(failed > 0),
    })
}

fn introduction(templates: &[&str]) -> String {
    format!(
        "selftest tries: {}\n\
         For each template it makes a clone and up to two qubes on that, all named\n\
         {TAG}-*. It starts them and some disposables, and then removes them.\n\
         It changes none of your qubes and reads none of your states. The clone fetches\n\
         its package lists, for which Qubes may start the qube of your updates proxy.\n\
         Expect a few minutes for each template.",
        templates.join(", ")
    )
}

fn lines_of(result: &CheckResult, reword: impl Fn(&str) -> String) -> Vec<Line> {
    let (name, seconds) = (result.name, result.took.as_secs_f64());
    let timed = |style, word| Line::new(style, format!("  {word:<10} {name:<21} {seconds:5.1} s"));
    let under = |text: &str| Line::new(Style::Plain, format!("{:13}{text}", ""));
    match &result.finding {
        CheckFinding::Passed => vec![timed(Style::Green, "passed")],
        CheckFinding::NotTried(why) => vec![Line::new(
            Style::Yellow,
            format!("  not tried  {name:<21} {why}"),
        )],
        CheckFinding::Failed { cause, next_step } => {
            let mut lines = vec![timed(Style::Red, "FAILED")];
            lines.extend(cause.iter().map(|line| under(&reword(line.as_str()))));
            lines.push(under(&format!("Next: {next_step}")));
            lines
        }
    }
}

fn versions() -> String {
    let first_line = |path: &str| {
        let text = std::fs::read_to_string(path).unwrap_or_default();
        text.lines().next().unwrap_or("unknown").to_owned()
    };
    let xen = ["major", "minor"].map(|part| first_line(&format!("/sys/hypervisor/version/{part}")));
    format!(
        "qubesctl selftest report, version {REPORT_VERSION}\nqubesctl: {}\nQubes: {}\nLinux: {}\nXen: {}\n",
        env!("CARGO_PKG_VERSION"),
        first_line("/etc/qubes-release"),
        first_line("/proc/sys/kernel/osrelease"),
        if xen[0] == "unknown" {
            xen[0].clone()
        } else {
            xen.join(".")
        },
    )
}

/// Its system and its pool's driver. The template has announced the first, so that is cleaned.
fn describe(admin: &Admin, template: &str) -> String {
    let feature = |name| admin.feature(template, name).ok().flatten();
    let driver = admin.volume(template, "root").ok().and_then(|root| {
        let info = admin.read(DOM0, "admin.pool.Info", &root.pool).ok()?;
        crate::qubes::reply::field(&info, "driver").map(str::to_owned)
    });
    let [system, version, agent, driver] = [
        feature("os-distribution"),
        feature("os-version"),
        feature("qubes-agent-version"),
        driver,
    ]
    .map(|fact| SafeText::clean(fact.unwrap_or_else(|| "unknown".to_owned())));
    format!("{system:.40} {version:.20}, agent {agent:.20}, pool driver {driver}")
}

fn without_addresses(text: &str) -> String {
    let words = text.split(' ').map(|word| {
        if word.contains("://") {
            "<address>"
        } else {
            word
        }
    });
    Vec::from_iter(words).join(" ")
}

/// A name counts wherever no letter or digit touches it, as in `guest-work.log`.
fn without_names(text: &str, names: &[&str]) -> String {
    let mut names = Vec::from_iter(names.iter().filter(|name| **name != DOM0));
    names.sort_by_key(|name| Reverse(name.len()));
    let (mut cleaned, mut rest) = (String::new(), text);
    while let Some(next) = rest.chars().next() {
        let is_here = |name: &&&&str| {
            let after = rest.strip_prefix(***name);
            after.is_some_and(|after| !after.starts_with(char::is_alphanumeric))
        };
        let name = names
            .iter()
            .find(is_here)
            .filter(|_| !cleaned.ends_with(char::is_alphanumeric));
        let length = name.map_or(next.len_utf8(), |name| name.len());
        cleaned += name.map_or(&rest[..length], |_| "<qube>");
        rest = &rest[length..];
    }
    cleaned
}
