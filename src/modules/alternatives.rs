//! `alternatives.*`: which of several programs a common name leads to.

use crate::data::Value;
use crate::engine::Function;
use crate::function;
use crate::system::alternatives::{Alternative, update};

#[rustfmt::skip]
pub const FUNCTIONS: &[Function] = &[
    function!(Host, "alternatives.display", "What `update-alternatives` says about a name.", (name: String), |_| {
        Ok(Alternative::read(&name)?.description.trim_end().into())
    }),
    function!(Host, "alternatives.show_current", "The path that a name leads to, or False.", (name: String), |_| {
        Ok(Alternative::read(&name)?.current.map_or(false.into(), Value::from))
    }),
    function!(Host, "alternatives.check_exists", "Whether a path is registered for a name.", (name: String, path: String), |_| {
        Ok(Alternative::read(&name)?.offers(&path).into())
    }),
    function!(Host, "alternatives.check_installed", "Whether a name leads to a path.", (name: String, path: String), |_| {
        Ok((Alternative::read(&name)?.current == Some(path)).into())
    }),
    function!(Changing, "alternatives.install", "Registers a path for a name.", (name: String, link: String, path: String, priority: i64), |_, permit| {
        Ok(update(permit, &["--install", &link, &name, &path, &priority.to_string()])?.into())
    }),
    function!(Changing, "alternatives.remove", "Unregisters a path.", (name: String, path: String), |_, permit| {
        Ok(update(permit, &["--remove", &name, &path])?.into())
    }),
    function!(Changing, "alternatives.set", "Chooses the path for a name.", (name: String, path: String), |_, permit| {
        Ok(update(permit, &["--set", &name, &path])?.into())
    }),
    function!(Changing, "alternatives.auto", "Lets priority choose the path.", (name: String), |_, permit| Ok(update(permit, &["--auto", &name])?.into())),
];
