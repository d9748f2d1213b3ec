//! `kmod.*`: kernel modules, now and at boot.

use crate::engine::Function;
use crate::function;
use crate::system::kmod::{self, canonical};

#[rustfmt::skip]
pub const FUNCTIONS: &[Function] = &[
    function!(Host, "kmod.mod_list", "The loaded modules, or those loaded at boot.", (only_persist: bool = false), |_| {
        Ok(if only_persist { kmod::persistent()? } else { kmod::loaded()? }.into_iter().collect())
    }),
    function!(Host, "kmod.is_loaded", "Whether a module is loaded.", (module as "mod": String), |_| {
        Ok(kmod::loaded()?.contains(&canonical(&module)?).into())
    }),
    function!(Host, "kmod.check_available", "Whether the kernel has a module.", (module as "mod": String), |_| {
        Ok(kmod::file_of(&canonical(&module)?)?.is_some().into())
    }),
    function!(Changing, "kmod.load", "Loads a module, and returns those that came with it.", (module as "mod": String, persist: bool = false), |_, permit| {
        Ok(kmod::load(permit, &canonical(&module)?, persist)?.into_iter().collect())
    }),
    function!(Changing, "kmod.remove", "Unloads a module.", (module as "mod": String, persist: bool = false, comment: bool = true), |_, permit| {
        Ok(kmod::remove(permit, &canonical(&module)?, persist, comment)?.into_iter().collect())
    }),
];
