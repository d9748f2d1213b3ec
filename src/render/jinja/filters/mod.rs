//! Jinja's filters and Salt's. Where both have one of a name, Salt's is the one in use.

mod addresses;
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
use super::{remembered, run};
pub use text::regex_of;

const ALL: [&[Builtin]; 10] = [
    serializing::FILTERS,
    text::FILTERS,
    lists::FILTERS,
    selecting::FILTERS,
    numbers::FILTERS,
    mappings::FILTERS,
    encoding::FILTERS,
    markup::FILTERS,
    files::FILTERS,
    addresses::FILTERS,
];

/// They ask the network, and a qube's states are rendered in a disposable that has none.
const UNSUPPORTED: &str = "dns_check http_query";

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
    if name != "path_join" && builtin::find(files::FILTERS, name).is_some() {
        remembered::spoil();
        if run::is_under_way() {
            run::current(|run| run.env.admit_to_this_machine(name))?;
        }
    }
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
