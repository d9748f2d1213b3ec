//! The local time.

use std::sync::LazyLock;
use std::{env, fs};

use anyhow::Result;
use jiff::Timestamp;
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

/// Where jiff differs from Python. Salt's times carry no zone.
const TIME_CODES: [(&str, &str); 5] = [
    ("%f", "%6f"),
    ("%c", "%a %b %e %T %Y"),
    ("%x", "%D"),
    ("%z", ""),
    ("%Z", ""),
];

/// In local time, by a format of Python's.
pub fn strftime(format: &str, moment: Timestamp) -> Result<String> {
    let respell = |part: String, (code, ours)| part.replace::<&str>(code, ours);
    let parts = format
        .split("%%")
        .map(|part| TIME_CODES.into_iter().fold(part.to_owned(), respell));
    let layout = Vec::from_iter(parts).join("%%");
    Ok(jiff::fmt::strtime::format(
        layout,
        &moment.to_zoned_datetime(TimeZone::system()),
    )?)
}
