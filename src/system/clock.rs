//! The local time zone.

use std::sync::LazyLock;
use std::{env, fs};

use jiff::tz::TimeZone;

/// As it was when first asked for. `TimeZone::system` lists the whole zone database first, which
/// is a large part of a short run.
pub fn local_zone() -> &'static TimeZone {
    static ZONE: LazyLock<TimeZone> = LazyLock::new(|| {
        let from_file = || TimeZone::tzif("local", &fs::read("/etc/localtime").ok()?).ok();
        let zone = env::var_os("TZ").is_none().then(from_file);
        zone.flatten().unwrap_or_else(TimeZone::system)
    });
    &ZONE
}
