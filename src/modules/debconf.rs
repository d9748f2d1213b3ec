//! `debconf.*`.

use crate::data::arguments::Rest;
use crate::engine::Function;
use crate::function;
use crate::system::debconf::{self, DebconfAnswer};
use crate::system::source::FileSource;

#[rustfmt::skip]
pub const FUNCTIONS: &[Function] = &[
    function!(Changing, "debconf.set", "Answers one of debconf's questions.", (package: String, question: String, kind as "type": String, value: String, extra: Rest), |_, permit| {
        let value = extra.0.iter().fold(value, |value, word| format!("{value} {word}"));
        debconf::set(permit, &[DebconfAnswer { package, question, kind, value }]).map(|()| true.into())
    }),
    function!(Changing, "debconf.set_file", "Gives debconf the answers in a file.", (path: String, _saltenv: Option<String>), |machine, permit| {
        let text = String::from_utf8(FileSource::new(machine, &path)?.read(None)?)?;
        debconf::set(permit, &debconf::parse(&text)?).map(|()| true.into())
    }),
];
