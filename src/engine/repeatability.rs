//! Whether a run that succeeded would change nothing if it were made again, with the same tree on
//! the same disks. Whatever is not known to be so counts against it.

use std::cell::Cell;
use std::rc::Rc;

use super::{FunctionBody, Low, Outcome, Session};
use crate::data::{Args, Value};
use crate::extensions::ModuleKind;
use crate::render::Environment;

/// Their states bring the disks to what their arguments say, and then leave them.
const CONVERGING_MODULES: &str = "alternatives archive cron debug environ file git gpg grains group \
    host ini kmod locale mount pip pkg pkgrepo service ssh_auth ssh_known_hosts status sysctl test \
    timezone user";

/// These go by the network or the clock, or act every time.
const RESTLESS_STATES: &str =
    "file.tidied file.touch git.latest pkg.downloaded pkg.latest pkg.uptodate";

/// With one of these, a state does so too.
const RESTLESS_ARGUMENTS: [&str; 5] = [
    "force_reinstall",
    "keyserver",
    "overwrite",
    "reinstall",
    "upgrade",
];

/// Their functions read nothing but the disks of their machine.
const READING_MODULES: &str = "alternatives archive config cp cron environ file grains group hosts \
    ini locale shadow state timezone user";
const READING_FUNCTIONS: &str = "cmd.has_exec cmd.shells cmd.which cmd.which_bin pip.freeze pip.list \
    pip.version pkg.list_holds pkg.list_pkgs pkg.version pkg.version_cmp saltutil.forget_grains \
    service.available service.disabled service.enabled service.missing test.ping";

/// A guard is taken to look at its own machine, unless it has one of these words.
const RESTLESS_WORDS: &str = "RANDOM curl date dig fetch ls-remote mmin mtime nc newer nslookup \
    ping qrexec-client-vm rsync ssh uptime wget";

fn is_among(word: &str, list: &str) -> bool {
    let mut listed = list.as_bytes().split(|&byte| byte == b' ');
    listed.any(|listed| listed == word.as_bytes())
}

/// A clone shares what is noted.
#[derive(Clone, Default)]
pub struct Repeatability {
    is_certain: Rc<Cell<bool>>,
    /// Something was decided from the disks, which a later change may have outdated.
    has_looked: Rc<Cell<bool>>,
    /// The functions that are being called are a guard's, which is judged by its text.
    is_in_guard: Rc<Cell<bool>>,
}

impl Repeatability {
    /// Until this is called, no state is looked at.
    pub fn begin(&self) {
        self.is_certain.set(true);
    }

    pub fn is_certain(&self) -> bool {
        self.is_certain.get()
    }

    pub(super) fn doubt(&self) {
        self.is_certain.set(false);
    }

    pub(super) fn note_function(&self, name: &str, body: FunctionBody) {
        let module = name.split('.').next().unwrap_or_default();
        let only_reads = is_among(name, READING_FUNCTIONS)
            || (is_among(module, READING_MODULES) && !matches!(name, "file.find" | "cp.get_url"));
        match body {
            _ if self.is_in_guard.get() => {}
            FunctionBody::Host(_) if only_reads => self.has_looked.set(true),
            FunctionBody::Host(_) | FunctionBody::Changing(_) => self.doubt(),
            _ => {}
        }
    }

    pub(super) fn in_guard<T>(&self, judge: impl FnOnce() -> T) -> T {
        let outer = self.is_in_guard.replace(true);
        let judged = judge();
        self.is_in_guard.set(outer);
        judged
    }

    pub(super) fn note_guarded_out(&self, low: &Low) {
        self.note_guards(low);
        if low.arguments.contains("onlyif") {
            self.has_looked.set(true);
        }
    }

    /// `is_reaction`: it ran because a watched state changed.
    pub(super) fn note_state(
        &self,
        session: &Session,
        low: &Low,
        outcome: &Outcome,
        is_reaction: bool,
    ) {
        if !self.is_certain() {
            return;
        }
        self.note_guards(low);
        let has_changed = !outcome.changes.is_empty();
        // Templates have read the grains before any state ran.
        if has_changed && (self.has_looked.get() || low.module == "grains") {
            self.doubt();
        }
        if mentions(
            low,
            &|text| text.starts_with('/') || text.starts_with("file://"),
            &["source", "sources"],
        ) {
            self.has_looked.set(true);
        }
        let waits_for_change = is_reaction
            || matches!(low.function.as_str(), "wait" | "watch" | "wait_script")
            || ["onchanges", "onchanges_any", "prereq"]
                .iter()
                .any(|it| low.arguments.contains(it));
        if !waits_for_change && !converges(session, low) && !self.has_created(session, low) {
            self.doubt();
        }
    }

    fn note_guards(&self, low: &Low) {
        let is_restless = |text: &str| {
            let words = text.split(|c: char| !c.is_alphanumeric() && c != '-');
            words
                .map(|word| word.trim_start_matches('-'))
                .any(|word| is_among(word, RESTLESS_WORDS))
        };
        let calls_function = |guard: &str| {
            let entries = low.arguments.get(guard).map_or(&[][..], Value::one_or_many);
            entries
                .iter()
                .filter_map(|entry| entry.get("fun")?.as_str())
                .any(|name| {
                    !is_among(name, READING_FUNCTIONS)
                        && !is_among(name.split('.').next().unwrap_or_default(), READING_MODULES)
                })
        };
        if mentions(low, &is_restless, &["onlyif", "unless", "check_cmd"])
            || calls_function("onlyif")
            || calls_function("unless")
        {
            self.doubt();
        }
    }

    /// Whether `creates` will keep the state from running again.
    fn has_created(&self, session: &Session, low: &Low) -> bool {
        let paths = low
            .arguments
            .get("creates")
            .map_or(&[][..], Value::one_or_many);
        let exists = |path| {
            session
                .call("state.path_exists", Args::new().with(path))
                .is_ok_and(|it| it.is_true())
        };
        !paths.is_empty() && self.in_guard(|| paths.iter().all(exists))
    }
}

fn converges(session: &Session, low: &Low) -> bool {
    let name = low.full_name();
    let is_set = |argument: &str| low.arguments.get(argument).is_some_and(Value::is_true);
    let is_built_in = session.catalog().state(&name).is_some()
        && !session
            .own_modules()
            .may_define(ModuleKind::States, &name, true);
    let is_remote = |text: &str| {
        text.contains("://") && !text.starts_with("salt://") && !text.starts_with("file://")
    };
    // A download is fixed only by a hash that the tree itself holds.
    let is_pinned = is_set("source_hash") && !mentions(low, &is_remote, &["source_hash"]);
    let downloads = mentions(low, &is_remote, &["source", "sources", "key_url"]) && !is_pinned;
    let scans_host = name == "ssh_known_hosts.present" && !is_set("key");
    let recopies = name == "file.copy" && is_set("force");
    is_built_in
        && is_among(&low.module, CONVERGING_MODULES)
        && !is_among(&name, RESTLESS_STATES)
        && !RESTLESS_ARGUMENTS.into_iter().any(is_set)
        && !mentions(low, &|text| text == "latest", &["version", "pkgs"])
        && !(downloads || scans_host || recopies)
}

/// Whether any text within these arguments is of that kind.
fn mentions(low: &Low, is_of_kind: &dyn Fn(&str) -> bool, arguments: &[&str]) -> bool {
    fn holds(value: &Value, is_of_kind: &dyn Fn(&str) -> bool) -> bool {
        match value {
            Value::Str(text) => is_of_kind(text),
            Value::List(items) => items.iter().any(|item| holds(item, is_of_kind)),
            Value::Map(map) => map
                .keys()
                .chain(map.values())
                .any(|item| holds(item, is_of_kind)),
            _ => false,
        }
    }
    let mut values = arguments.iter().filter_map(|name| low.arguments.get(name));
    values.any(|value| holds(value, is_of_kind))
}
