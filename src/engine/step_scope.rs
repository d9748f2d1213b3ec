//! What a `salt.state` applies. The state and `check` both read it from here.

use anyhow::{Result, bail};

use crate::arguments;
use crate::data::arguments::{CommaList, Truthy};
use crate::data::{Map, Value};

arguments! {
    pub struct StepScope {
        highstate: bool = false,
        top: Truthy<String>,
        sls: CommaList = [],
        saltenv: Truthy<String>,
        pillar: Truthy<Map>,
        pillarenv: Truthy<String>,
        exclude: Truthy<Value>,
    }
}

pub enum StepStates<'a> {
    Highstate,
    OfTop(&'a str),
    Named(&'a [String]),
}

impl StepScope {
    /// As in Salt, `highstate` wins over `top`, and that over `sls`.
    pub fn states(&self) -> Result<StepStates<'_>> {
        Ok(match (&self.top.0, self.sls.0.as_slice()) {
            _ if self.highstate => StepStates::Highstate,
            (Some(top), _) => StepStates::OfTop(top),
            (None, []) => bail!("No highstate or sls specified, no execution made"),
            (None, names) => StepStates::Named(names),
        })
    }
}
