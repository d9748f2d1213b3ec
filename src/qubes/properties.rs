//! What is known of a qube's properties without asking qubesd.

use std::collections::BTreeSet;
use std::net::{Ipv4Addr, Ipv6Addr};

use anyhow::{Context, Result, bail, ensure};

use super::PropertyType::{self, Bool, Int, Label, Qube, Str};
use crate::data::Value;

/// Those of R4.2 and R4.3, of any class of qube.
#[rustfmt::skip]
pub const SETTABLE: &[(&str, PropertyType)] = &[
    ("appvm_default_bootmode", Str), ("audiovm", Qube), ("auto_cleanup", Bool), ("autostart", Bool),
    ("backup_timestamp", Int), ("bootmode", Str), ("debug", Bool), ("default_dispvm", Qube), ("default_user", Str),
    ("devices_denied", Str), ("guivm", Qube), ("include_in_backups", Bool), ("installed_by_rpm", Bool), ("ip", Str),
    ("ip6", Str), ("kernel", Str), ("kernelopts", Str), ("keyboard_layout", Str), ("label", Label), ("mac", Str),
    ("management_dispvm", Qube), ("maxmem", Int), ("memory", Int), ("netvm", Qube), ("provides_network", Bool),
    ("qrexec_timeout", Int), ("shutdown_timeout", Int), ("stubdom_mem", Int), ("template", Qube),
    ("template_for_dispvms", Bool), ("vcpus", Int), ("virt_mode", Str),
];

/// qubesd works these out, or sets them once.
#[rustfmt::skip]
pub const READ_ONLY: &[&str] = &[
    "dispid", "dns", "gateway", "gateway6", "icon", "is_preload", "klass", "qid", "start_time", "stubdom_uuid",
    "stubdom_xid", "updateable", "uuid", "visible_gateway", "visible_gateway6", "visible_ip", "visible_ip6",
    "visible_netmask", "xid",
];

pub fn type_of(name: &str) -> Option<PropertyType> {
    let known = SETTABLE.iter().find(|(known, _)| *known == name);
    known.map(|&(_, kind)| kind)
}

/// A boolean in any spelling that qubesd accepts.
pub fn boolean(text: &str) -> Result<bool> {
    match text.to_ascii_lowercase().as_str() {
        "true" | "yes" | "on" | "1" => Ok(true),
        "false" | "no" | "off" | "0" => Ok(false),
        _ => bail!("'{text}' is neither true nor false"),
    }
}

/// The text that qubesd would hand back for this value, so that an equal value is seen as equal.
pub fn stored_form(key: &str, kind: PropertyType, value: &Value) -> Result<String> {
    let text = match value {
        Value::List(_) | Value::Map(_) => bail!("the value must not be a {}", value.type_name()),
        Value::Null => String::new(),
        scalar => scalar.to_string(),
    };
    ensure!(text.is_ascii(), "{text:?} is not ASCII");
    Ok(match (kind, key) {
        (Bool, _) => Value::from(boolean(&text)?).to_string(),
        (Int, _) => {
            let number = text.trim().parse::<i64>().ok();
            let number = number.with_context(|| format!("'{text}' is not a whole number"))?;
            let must_be_positive =
                ["memory", "vcpus", "qrexec_timeout", "shutdown_timeout"].contains(&key);
            let least = i64::from(must_be_positive);
            ensure!(number >= least, "{number} is less than {least}");
            number.to_string()
        }
        (Qube, _) | (_, "devices_denied") if text == "none" => String::new(),
        (_, "virt_mode") => {
            let mode = text.to_ascii_lowercase();
            let is_known = matches!(&*mode, "hvm" | "pv" | "pvh");
            ensure!(is_known, "'{text}' is not one of hvm, pv, pvh");
            mode
        }
        (_, "mac") => text.to_ascii_lowercase(),
        (_, "ip") if text.parse::<Ipv4Addr>().is_err() => bail!("'{text}' is not an IPv4 address"),
        (_, "ip6") => text
            .parse::<Ipv6Addr>()
            .map_or(text, |address| address.to_string()),
        (_, "devices_denied") => {
            // A sorted set of interface codes of seven characters each.
            let codes: BTreeSet<_> = text.as_bytes().chunks(7).collect();
            String::from_utf8_lossy(&Vec::from_iter(codes).concat()).into_owned()
        }
        _ => text,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn values_take_the_form_that_qubesd_stores() {
        for (key, kind, given, stored) in [
            ("memory", Int, Value::from(" 600"), "600"),
            ("debug", Bool, Value::from("OFF"), "False"),
            ("debug", Bool, Value::from(1), "True"),
            ("netvm", Qube, Value::from("none"), ""),
            ("netvm", Qube, Value::from("None"), "None"),
            ("kernel", Str, Value::Null, ""),
            ("kernelopts", Str, Value::from("none"), "none"),
            ("virt_mode", Str, Value::from("HVM"), "hvm"),
            ("ip6", Str, Value::from("FD09:0::1"), "fd09::1"),
            (
                "devices_denied",
                Str,
                Value::from("u03****b******u03****"),
                "b******u03****",
            ),
        ] {
            assert_eq!(stored_form(key, kind, &given).unwrap(), stored, "{key}");
        }
        assert!(stored_form("memory", Int, &"lots".into()).is_err());
        assert!(stored_form("kernelopts", Str, &vec!["a"].into()).is_err());
    }
}
