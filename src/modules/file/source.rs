//! TRANSITIONAL: use `system::source`.

use anyhow::Result;

use crate::data::Map;
use crate::data::arguments::Arguments;
use crate::engine::{Machine, Params, Template};
use crate::system::source::{Fetching, FileSource, Templating};

pub struct Source;

impl Source {
    pub fn new<'a>(
        machine: &'a Machine<'a>,
        params: &Params,
        text: &str,
    ) -> Result<FileSource<'a>> {
        Templating::parse(params)?;
        Ok(FileSource::new(machine, text)?.fetching(&Fetching::parse(params)?))
    }
}

pub fn render(
    machine: &Machine,
    params: &Params,
    template: &Template,
    variables: &Map,
) -> Result<String> {
    Templating::parse(params)?;
    machine.supplier().render(template, variables)
}
