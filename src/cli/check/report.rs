//! The findings of `qubesctl check`, as text and as data.

use crate::data::Value;
use crate::engine::check::{Finding, Severity};
use crate::map;
use crate::output::{Line, Style};

pub struct CheckReport {
    pub findings: Vec<Finding>,
    pub machines: Vec<String>,
    /// Numbers of SLS files.
    pub checked: usize,
    pub unchecked: usize,
}

impl CheckReport {
    pub fn of(&self, severity: Severity) -> impl Iterator<Item = &Finding> {
        self.findings
            .iter()
            .filter(move |finding| finding.severity == severity)
    }

    pub fn to_value(&self) -> Value {
        let describe = |Finding {
                            fault, machines, ..
                        }: &Finding| {
            map! {
                "file" => Some(&fault.origin).filter(|origin| !origin.is_empty()),
                "line" => fault.line,
                "message" => &fault.message,
                "included_from" => fault.included_from.clone(),
                "qubes" => machines.iter().collect::<Value>(),
            }
        };
        let list = |severity| self.of(severity).map(describe).collect::<Value>();
        Value::Map(map! {
            "faults" => list(Severity::Fault),
            "warnings" => list(Severity::Warning),
            "unjudged" => list(Severity::Unjudged),
            "qubes" => self.machines.clone(),
            "sls_checked" => self.checked,
            "sls_not_checked" => self.unchecked,
        })
    }

    pub fn to_lines(&self) -> Vec<Line> {
        let mut lines: Vec<_> = self.findings.iter().flat_map(lines_of).collect();
        let [faults, warnings, unjudged] = [Severity::Fault, Severity::Warning, Severity::Unjudged]
            .map(|severity| self.of(severity).count());
        let summary = format!(
            "Checked {} for {}: {}, {}, {unjudged} not judged.",
            counted(self.checked, "SLS file"),
            counted(self.machines.len(), "machine"),
            counted(faults, "fault"),
            counted(warnings, "warning")
        );
        lines.push((
            if faults == 0 {
                Style::Green
            } else {
                Style::Red
            },
            summary,
        ));
        if self.unchecked > 0 {
            let hint = format!(
                "No top leads to {}; qubesctl check '*' checks them all.",
                counted(self.unchecked, "other SLS file")
            );
            lines.push((Style::Plain, hint));
        }
        Vec::from_iter(
            lines
                .into_iter()
                .map(|(style, text)| Line::new(style, text)),
        )
    }
}

fn lines_of(
    Finding {
        severity,
        fault,
        machines,
    }: &Finding,
) -> Vec<(Style, String)> {
    const MOST_NAMED: usize = 3;
    let (style, label) = match severity {
        Severity::Fault => (Style::Red, "error"),
        Severity::Warning => (Style::Yellow, "warning"),
        Severity::Unjudged => (Style::Cyan, "not judged"),
    };
    let mut message = fault.message.lines();
    let mut heading = format!("{label}: {}", message.next().unwrap_or_default());
    if !fault.origin.is_empty() {
        heading.insert_str(0, &format!("{}: ", fault.location()));
    }
    let mut named: Vec<_> = machines.iter().take(MOST_NAMED).cloned().collect();
    named.extend(
        (machines.len() > MOST_NAMED).then(|| format!("{} more", machines.len() - MOST_NAMED)),
    );
    if !named.is_empty() {
        heading += &format!(" [{}]", named.join(", "));
    }
    let context = fault.context();
    let excerpt = context.lines().filter(|_| *severity == Severity::Fault);
    let details = message
        .map(str::trim)
        .chain(excerpt)
        .map(|line| (Style::Plain, format!("    {line}")));
    [(style, heading)].into_iter().chain(details).collect()
}

fn counted(number: usize, noun: &str) -> String {
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}
