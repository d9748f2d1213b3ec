//! The arguments that belong to the engine, whatever the state.

/// Why we refuse a global argument that Salt honours.
pub fn refusal_of(key: &str) -> Option<&'static str> {
    match key {
        "beacon" => Some("beacons need a minion that keeps running"),
        "provider" => Some("each module has one provider here"),
        "runas_password" => Some("it is for Windows"),
        _ => None,
    }
}

/// Arguments of a state that its `onlyif` and `unless` commands use too.
pub const FOR_CONDITIONS: [&str; 7] = [
    "cwd",
    "env",
    "prepend_path",
    "runas",
    "shell",
    "success_retcodes",
    "timeout",
];

/// The arguments that list states that this one depends on.
pub const REQUISITES: [&str; 12] = [
    "require",
    "require_any",
    "watch",
    "watch_any",
    "prereq",
    "prerequired",
    "listen",
    "onchanges",
    "onchanges_any",
    "onfail",
    "onfail_any",
    "onfail_all",
];

pub const OTHER_GLOBALS: [&str; 22] = [
    "require_in",
    "watch_in",
    "prereq_in",
    "listen_in",
    "onchanges_in",
    "onfail_in",
    "onfail_stop",
    "use",
    "use_in",
    "order",
    "failhard",
    "retry",
    "runas",
    "umask",
    "saltenv",
    "onlyif",
    "unless",
    "creates",
    "check_cmd",
    "cmd_opts_exclude",
    "reload_grains",
    "reload_pillar",
];

pub fn is_requisite(key: &str) -> bool {
    REQUISITES.contains(&key)
}

/// A state gets such an argument only if it lists it among its own.
pub fn is_global(key: &str) -> bool {
    is_requisite(key) || OTHER_GLOBALS.contains(&key) || changes_nothing(key)
}

/// These tune Salt's speed, its module loader or its event bus. No result depends on them.
fn changes_nothing(key: &str) -> bool {
    matches!(
        key,
        "aggregate" | "parallel" | "fire_event" | "reload_modules" | "force_reload_modules"
    )
}
