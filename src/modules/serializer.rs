//! TRANSITIONAL: use `system::serializer`.

use anyhow::Result;

use crate::data::{ParseError, Value};
use crate::engine::Params;
use crate::system::serializer;

#[derive(Clone, Copy)]
pub struct Serializer(serializer::Serializer);

impl Serializer {
    pub fn named(name: &str) -> Result<Self> {
        serializer::Serializer::named(name).map(Self)
    }

    pub fn parse(self, text: &str) -> Result<Value, ParseError> {
        self.0.parse(text)
    }

    pub fn write(self, data: &Value, options: &Params) -> Result<String> {
        self.0.write(data, &options.named)
    }
}
