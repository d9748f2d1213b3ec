//! Has `renderers.py` run a file of the roots that is written in Python.

use anyhow::{Context, Result};

use super::{Interpreter, ModuleKind, Services, Sources};
use crate::data::{Args, Map, Value};
use crate::render::{Environment, SourceError};

const RENDERERS: &str = include_str!("renderers.py");

/// The file reaches what a Jinja template in its place would.
struct TemplateServices<'a>(&'a dyn Environment);

/// `renderers.py` says what `file` and the reply hold. The file can import the user's `_utils`.
pub fn render(env: &dyn Environment, sources: &Sources, file: Map) -> Result<Value> {
    let request = vec!["render".into(), RENDERERS.into(), file.into()];
    Interpreter::new(sources).request(request, &TemplateServices(env))
}

impl Services for TemplateServices<'_> {
    fn globals(&self) -> Result<Map> {
        Ok(Map::new())
    }

    fn built_in(&self, _: ModuleKind) -> Vec<&'static str> {
        Vec::new()
    }

    fn call(&self, _: ModuleKind, function: &str, args: Args) -> Result<Value> {
        let env = self.0;
        match (function, &args.positional[..]) {
            ("has", [name]) => Ok(env.function(&name.to_text()).is_some().into()),
            ("load", [Value::Str(own), Value::Str(url)]) => {
                let (path, saltenv) = url.split_once("?saltenv=").unwrap_or((url, own));
                let bytes = env.load(saltenv, path)?;
                let bytes = bytes.with_context(|| format!("there is no salt://{url}"))?;
                let origin = env.origin(saltenv, path);
                Ok(vec![&*SourceError::decode(&origin, &bytes)?, &origin].into())
            }
            _ => env.call(function, args),
        }
    }
}
