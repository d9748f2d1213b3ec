//! Jinja's filters and Salt's. Where both have one of a name, Salt's is the one in use.

mod encoding;
mod files;
mod links;
mod lists;
mod mappings;
mod markup;
mod numbers;
mod selecting;
mod serializing;
mod text;
mod xml;

use anyhow::{Result, bail};

use super::builtin::{self, Builtin};
pub use text::regex_of;

const ALL: [&[Builtin]; 9] = [
    serializing::FILTERS,
    text::FILTERS,
    lists::FILTERS,
    selecting::FILTERS,
    numbers::FILTERS,
    mappings::FILTERS,
    encoding::FILTERS,
    markup::FILTERS,
    files::FILTERS,
];

/// Filters of Jinja or Salt that are left out, separated by spaces.
const UNSUPPORTED: &str = "dns_check filter_by_networks gen_mac http_query ip_host ipaddr ipv4 \
    ipv6 ipwrap mac_str_to_bytes network_hosts network_size";

pub fn named(name: &str) -> Result<&'static Builtin> {
    let main_name = match name {
        "count" => "length",
        "d" => "default",
        "date_format" => "strftime",
        "e" => "escape",
        "json_decode_dict" | "json_encode_dict" | "json_decode_list" => "json_encode_list",
        "python" => "pprint",
        "rand_str" => "random_hash",
        "str_to_num" => "to_num",
        _ => name,
    };
    match ALL
        .into_iter()
        .find_map(|table| builtin::find(table, main_name))
    {
        Some(filter) => Ok(filter),
        None if UNSUPPORTED
            .split_whitespace()
            .any(|unsupported| unsupported == name) =>
        {
            bail!("the filter '{name}' is not supported")
        }
        None => bail!("No filter named '{name}'."),
    }
}
