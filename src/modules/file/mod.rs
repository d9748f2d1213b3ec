//! `file.*`.

pub mod change;
pub mod edit;
pub mod inspect;
pub mod read;

// TRANSITIONAL
pub mod permissions {
    use crate::data::arguments::{Field, Params};

    pub fn mode_argument(params: &Params, name: &str) -> anyhow::Result<Option<u32>> {
        Ok(
            crate::system::files::mode::OptionalMode::read(params, name, &[])?
                .and_then(|mode| mode.0),
        )
    }
}
