//! From SLS names to states in order: Salt's high data, then its low data.

mod extend;
mod high;
mod inverse;
mod load;
mod low;
mod parse;
mod verify;

pub use high::High;
pub use load::{FIRST_AUTOMATIC_ORDER, Loader};
pub use low::Low;

use crate::data::Value;

impl High {
    /// Applies `extend`, the `_in` requisites, `use` and `exclude`. Faults are added to the others.
    pub fn resolve(&mut self) {
        extend::apply_extensions(self);
        let changing_others = self.verify();
        inverse::apply(self, &changing_others);
        extend::apply_exclusions(self);
    }
}

/// The first entry of a mapping: arguments and requisites are written as mappings of one.
pub fn first_entry(item: &Value) -> Option<(&str, &Value)> {
    let (key, value) = item.as_map()?.iter().next()?;
    Some((key.as_str()?, value))
}
