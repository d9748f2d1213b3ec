//! `ini.*`: files of sections and options.

use std::path::Path;

use anyhow::Result;

use crate::data::{Map, Value};
use crate::engine::Function;
use crate::function;
use crate::system::Permit;
use crate::system::files::HomePath;
use crate::system::files::disclosure::Disclosure;
use crate::system::files::ini::{Ini, IniFormat, conceal};

#[rustfmt::skip]
pub const FUNCTIONS: &[Function] = &[
    function!(Host, "ini.get_ini", "All sections and options.", (file_name: HomePath, format: IniFormat), |_| {
        Ok(open(&file_name, &format)?.to_map().into())
    }),
    function!(Host, "ini.get_section", "The options of a section.", (file_name: HomePath, section: String = "", format: IniFormat), |_| {
        Ok(open(&file_name, &format)?.options(&section).unwrap_or_default().into())
    }),
    function!(Host, "ini.get_option", "The value of an option.", (file_name: HomePath, section: String = "", option: String, format: IniFormat), |_| {
        Ok(open(&file_name, &format)?.options(&section).unwrap_or_default().get(&option).into())
    }),
    function!(Changing, "ini.set_option", "Set options.",
        (file_name: HomePath, sections: Option<Map>, format: IniFormat, no_spaces: bool = false, show_changes: Disclosure), |_, permit| {
        edit(permit, open(&file_name, &format)?, !no_spaces, show_changes, |ini| Ok(ini.update(&sections.unwrap_or_default())?.into()))
    }),
    function!(Changing, "ini.remove_option", "Remove an option.",
        (file_name: HomePath, section: String = "", option: String, format: IniFormat, show_changes: Disclosure), |_, permit| {
        edit(permit, open(&file_name, &format)?, true, show_changes, |ini| Ok(ini.remove_option(&section, &option).into()))
    }),
    function!(Changing, "ini.remove_section", "Remove a section.",
        (file_name: HomePath, section: String = "", format: IniFormat, show_changes: Disclosure), |_, permit| {
        edit(permit, open(&file_name, &format)?, true, show_changes, |ini| Ok(ini.remove_section(&section).into()))
    }),
];

fn open(path: &Path, format: &IniFormat) -> Result<Ini> {
    Ini::open(path, format, &Default::default())
}

fn edit(
    permit: Permit,
    mut ini: Ini,
    has_spaces: bool,
    disclosure: Disclosure,
    change: impl FnOnce(&mut Ini) -> Result<Value>,
) -> Result<Value> {
    let mut changes = change(&mut ini)?;
    if let Some(edited) = ini.edited(has_spaces) {
        ini.document.save(permit, &edited)?;
    }
    if let Some(stand_in) = disclosure.stand_in(ini.document.secrecy) {
        conceal(&mut changes, stand_in);
    }
    Ok(changes)
}
