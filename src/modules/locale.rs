//! `locale.*`: the locales that exist, and the system's own.

use crate::engine::Function;
use crate::function;
use crate::system::locale;

#[rustfmt::skip]
pub const FUNCTIONS: &[Function] = &[
    function!(Host, "locale.list_avail", "The locales that exist.", (), |_| Ok(locale::available()?.lines().collect())),
    function!(Host, "locale.avail", "Whether a locale exists.", (locale: String), |_| Ok(locale::exists(&locale)?.into())),
    function!(Changing, "locale.gen_locale", "Generates a locale.", (locale: String), |_, permit| locale::generate(permit, &locale).map(|()| true.into())),
    function!(Host, "locale.get_locale", "The system's `LANG`.", (), |_| Ok(locale::system()?.into())),
    function!(Changing, "locale.set_locale", "Sets the system's `LANG`.", (locale: String), |_, permit| locale::set_system(permit, &locale).map(|()| true.into())),
];
