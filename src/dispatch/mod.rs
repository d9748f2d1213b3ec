//! Wires the engine to dom0, to disposables and to targets.

use crate::engine::Catalog;
use crate::{modules, states};

pub static CATALOG: Catalog = Catalog {
    functions: modules::ALL,
    states: states::ALL,
};
