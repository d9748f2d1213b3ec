//! The short form of what states do to files.

use super::{Draft, Reported, setting, word};
use crate::data::{Map, Value};
use crate::engine::FilePreview;
use crate::output::ChangeKind;

/// What decides who may call whom, and where packets go.
const SENSITIVE_PARTS: [&str; 11] = [
    "/qubes/policy.d",
    "/qubes-rpc",
    "/qubes-firewall",
    "/qubes-ip-change-hook",
    "/network-hooks.d",
    "/etc/nftables",
    "/etc/iptables",
    "/etc/sysconfig/nftables",
    "/NetworkManager/",
    "/wireguard",
    "/etc/openvpn",
];

/// With more, a state's ordinary entries share one line.
const MAX_ENTRIES: usize = 20;

pub fn is_sensitive(path: &str) -> bool {
    let plain = path.replace("/./", "/").replace("//", "/");
    path.starts_with('/') && SENSITIVE_PARTS.iter().any(|part| plain.contains(part))
}

pub(super) fn drafts(state: &Reported) -> Vec<Draft> {
    let name = &*state.name;
    let line = |kind, text: String| {
        Draft::new(kind, text)
            .sensitive_if(is_sensitive(name))
            .about_file(name)
    };
    match state.function {
        "absent" => vec![line(ChangeKind::Remove, name.to_owned())],
        "directory" | "recurse" | "tidied" => folded(name, entries(state)),
        "symlink" if state.changes.contains("new") || state.changes.contains("change") => {
            let is_new = state.changes.contains("new") && !state.comment.contains("changed");
            let kind = if is_new {
                ChangeKind::Add
            } else {
                ChangeKind::Modify
            };
            // Only the comment names the target.
            let comment = state.comment.lines().next().unwrap_or_default();
            let target = [" -> ", " to "]
                .iter()
                .find_map(|gap| comment.split_once(&format!("{name}{gap}")));
            let text = match target {
                Some((_, target)) => format!(
                    "{name} -> {}",
                    target.trim_end_matches(" is set for creation")
                ),
                None => format!("{name}: {comment}"),
            };
            vec![line(kind, text)]
        }
        "copy" | "rename" => {
            let mut draft = line(ChangeKind::Add, format!("{name}: {}", state.comment));
            draft.is_sensitive |= state.function == "rename";
            // It may have replaced a file, or be the only copy of one.
            draft.things.clear();
            vec![with_text(draft, preview_of(state, name), None)]
        }
        _ if state.changes.is_empty() && state.previews.is_empty() => Vec::new(),
        _ => {
            // Some name the file otherwise than the state does, through a link or a `~`.
            let preview = preview_of(state, name).or(state.previews.first());
            vec![one_file(name, state.changes, preview)]
        }
    }
}

/// For states of other modules that edit a file, such as `ini` and `host`.
pub(super) fn previewed(state: &Reported) -> Vec<Draft> {
    let draft = |preview: &FilePreview| Draft {
        // These states own a part of the file, which their names do not give.
        things: Vec::new(),
        ..one_file(&preview.path, &Map::new(), Some(preview))
    };
    let removes = state.function.ends_with("absent");
    Vec::from_iter(
        state
            .previews
            .iter()
            .map(|preview| draft(preview).sensitive_if(removes)),
    )
}

fn preview_of<'a>(state: &Reported<'a>, path: &str) -> Option<&'a FilePreview> {
    state.previews.iter().find(|preview| preview.path == path)
}

/// The states of whole directories report by path.
fn entries(state: &Reported) -> Vec<Draft> {
    let mut drafts = Vec::new();
    let mut removed = Vec::new();
    for (key, value) in state.changes {
        let path = key.to_text();
        // A new directory stands under its path twice.
        match value.get(&path).unwrap_or(value) {
            Value::Map(changes) if changes.contains("removed") => removed.push(path.into_owned()),
            Value::Map(changes) => drafts.push(one_file(&path, changes, preview_of(state, &path))),
            paths if path == "removed" => removed.extend(paths.one_or_many().iter().map(word)),
            _ if path == "forced" => removed.push(format!("{}, which is no directory", state.name)),
            _ => {}
        }
    }
    if drafts.is_empty() && removed.is_empty() && !state.changes.is_empty() {
        drafts.push(one_file(&state.name, state.changes, None));
    }
    removed.sort();
    // What is in a removed directory goes without saying.
    removed.dedup_by(|path, above| path == above || path.starts_with(&format!("{above}/")));
    let removals = removed
        .iter()
        .map(|path| Draft::new(ChangeKind::Remove, path));
    removals.chain(drafts).collect()
}

fn folded(directory: &str, drafts: Vec<Draft>) -> Vec<Draft> {
    let ordinary = drafts.iter().filter(|draft| !draft.is_sensitive).count();
    if ordinary <= MAX_ENTRIES {
        return drafts;
    }
    let (mut drafts, ordinary): (Vec<_>, Vec<_>) =
        drafts.into_iter().partition(|draft| draft.is_sensitive);
    let are_new = ordinary.iter().all(|draft| draft.kind == ChangeKind::Add);
    let kind = if are_new {
        ChangeKind::Add
    } else {
        ChangeKind::Modify
    };
    let line = |draft: &Draft| format!("{} {}", draft.kind.sign(), draft.summary);
    let all = Draft::new(kind, format!("{directory}: {} entries", ordinary.len()));
    let mut all = all.with_details(ordinary.iter().map(line));
    all.things
        .extend(ordinary.into_iter().flat_map(|draft| draft.things));
    drafts.push(all);
    drafts
}

fn one_file(path: &str, changes: &Map, preview: Option<&FilePreview>) -> Draft {
    let text_of = |key| changes.get(key).map(Value::to_text);
    let is_directory = changes.contains("directory");
    let is_new = is_directory
        || preview.is_some_and(|preview| preview.is_new)
        || changes.contains("newfile")
        || changes.contains("new")
        || text_of("diff").is_some_and(|diff| diff == "New file");
    let said_otherwise = ["diff", "directory", "new", "newfile", path];
    let settings = changes
        .iter()
        .filter(|(key, _)| !said_otherwise.contains(&&*key.to_text()));
    let settings = Vec::from_iter(settings.map(|(key, value)| match &*key.to_text() {
        "touched" => "its times".to_owned(),
        _ => setting(key, value),
    }));
    let mut summary = path.replace('\n', "\\n");
    if is_directory && !summary.ends_with('/') {
        summary.push('/');
    }
    if !settings.is_empty() {
        summary += &format!(" ({})", settings.join(", "));
    }
    let kind = if is_new {
        ChangeKind::Add
    } else {
        ChangeKind::Modify
    };
    let draft = Draft::new(kind, summary).sensitive_if(is_sensitive(path));
    with_text(draft.about_file(path), preview, changes.get("diff"))
}

fn with_text(draft: Draft, preview: Option<&FilePreview>, diff: Option<&Value>) -> Draft {
    let details = match (preview, diff) {
        (Some(preview), _) if preview.is_new && !is_placeholder(&preview.text) => Vec::from_iter(
            preview
                .text
                .split_terminator('\n')
                .map(|line| format!("+{line}")),
        ),
        (Some(preview), _) => diff_lines(&preview.text, draft.is_sensitive),
        (None, Some(Value::Map(keys))) => keys.iter().map(|(key, it)| setting(key, it)).collect(),
        (None, Some(diff)) if diff.to_text() != "New file" => {
            diff_lines(&diff.to_text(), draft.is_sensitive)
        }
        (None, _) => Vec::new(),
    };
    draft.with_details(details)
}

/// As in `<show_changes=False>`.
fn is_placeholder(text: &str) -> bool {
    text.starts_with('<') && text.ends_with('>') && !text.contains('\n')
}

/// Without its heading. Where the first rule that matches wins, the lines around a change matter.
pub(super) fn diff_lines(diff: &str, keeps_context: bool) -> Vec<String> {
    let mut lines = Vec::from_iter(diff.split('\n').filter(|line| !line.is_empty()));
    if let Some(first_hunk) = lines.iter().position(|line| line.starts_with("@@")) {
        lines.drain(..=first_hunk);
        lines.retain(|line| keeps_context || !line.starts_with([' ', '@']));
    }
    let line = |line: &str| if line.starts_with("@@") { " ..." } else { line }.to_owned();
    lines.into_iter().map(line).collect()
}
