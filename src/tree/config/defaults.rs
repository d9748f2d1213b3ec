//! The options that apply when no file sets them.

use crate::data::{Map, Value};
use crate::map;

/// The options that leave dom0. Whatever is not listed stays there.
pub const SHARED_WITH_QUBES: &[&str] = &[
    "default_top",
    "env_order",
    "failhard",
    "file_roots",
    "hash_type",
    "jinja_env",
    "jinja_lstrip_blocks",
    "jinja_sls_env",
    "jinja_trim_blocks",
    "log_level",
    "nodegroups",
    "output",
    "output_indent",
    "pillar_merge_lists",
    "pillar_raise_on_missing",
    "pillar_source_merging_strategy",
    "pillarenv",
    "pillarenv_from_saltenv",
    "renderer",
    "saltenv",
    "state_auto_order",
    "state_output",
    "state_output_diff",
    "state_output_exclude",
    "state_output_pct",
    "state_output_profile",
    "state_output_terse",
    "state_tabular",
    "state_top",
    "state_top_saltenv",
    "state_verbose",
    "test",
    "top_file_merging_strategy",
    "topd_dir_name",
];

/// Those of Salt's defaults that we read or that templates commonly do.
pub fn salt() -> Map {
    let none = Vec::<Value>::new;
    map! {
        // Public formulas look here, and leave out options of `config.get` under a program that they do not know.
        "__cli" => "salt-call",
        "backup_mode" => "",
        "cachedir" => "/var/cache/salt/minion",
        "conf_file" => "/etc/salt/minion",
        "default_include" => "minion.d/*.conf",
        "default_top" => "base",
        "env_order" => none(),
        "failhard" => false,
        "file_client" => "local",
        "file_roots" => map! { "base" => vec!["/srv/salt", "/srv/spm/salt"] },
        "fileserver_backend" => vec!["roots"],
        "grains" => Map::new(),
        "hash_type" => "sha256",
        "local" => true,
        "master" => "salt",
        "nodegroups" => Map::new(),
        "pillar_includes_override_sls" => false,
        "pillar_merge_lists" => false,
        "pillar_opts" => false,
        "pillar_roots" => map! { "base" => vec!["/srv/pillar", "/srv/spm/pillar"] },
        "pillar_source_merging_strategy" => "smart",
        "pillarenv" => Value::Null,
        "pillarenv_from_saltenv" => false,
        "renderer" => "jinja|yaml",
        "root_dir" => "/",
        "saltenv" => Value::Null,
        "state_auto_order" => true,
        "state_output" => "full",
        "state_top" => "top.sls",
        "state_top_saltenv" => Value::Null,
        "state_verbose" => true,
        "test" => false,
        "top_file_merging_strategy" => "merge",
        "user" => "root",
    }
}

/// What the drop-ins of a stock dom0 amount to.
pub fn qubes() -> Map {
    let ext_pillar = |name| map! { name => Vec::<Value>::new() };
    map! {
        "backup_mode" => "minion",
        "ext_pillar" => Value::from_iter(crate::tree::pillar::QUBES_EXT_PILLARS.map(ext_pillar)),
        "file_roots" => map! {
            "base" => vec![
                "/srv/salt",
                "/srv/formulas/base/update-formula",
                "/srv/formulas/base/virtual-machines-formula",
            ],
            "user" => vec!["/srv/user_salt"],
        },
        "grains" => map! { "roles" => vec!["dom0"] },
        "hash_type" => "md5",
        "nodegroups" => map! { "dom0" => "dom0", "vm" => "* and not dom0" },
        "pillar_opts" => true,
        "pillar_roots" => map! {
            "base" => vec!["/srv/pillar", "/srv/pillar/base"],
            "user" => vec!["/srv/user_pillar"],
        },
        "qubes_defaults" => true,
        "retcode_passthrough" => true,
        "topd_base_pillar" => "/srv/pillar",
        "topd_base_state" => "/srv/salt",
        "topd_dir_name" => "_tops",
    }
}
