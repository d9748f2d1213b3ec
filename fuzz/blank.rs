//! A machine with a few facts, no files and no functions.

use std::rc::Rc;

use anyhow::{Result, bail};
use qubesctl::data::{Args, Map, Value};
use qubesctl::map;
use qubesctl::render::{Environment, Returns};

pub struct Blank;

impl Environment for Blank {
    fn id(&self) -> &str {
        "work"
    }

    fn grains(&self) -> Result<Rc<Map>> {
        let addresses = Value::List(vec!["10.137.0.5".into()]);
        Ok(Rc::new(
            map! { "id" => "work", "os" => "Debian", "ipv4" => addresses },
        ))
    }

    fn pillar(&self) -> Result<Rc<Map>> {
        Ok(Rc::new(map! { "qubes" => map! { "type" => "app" } }))
    }

    fn opts(&self) -> Rc<Map> {
        Rc::default()
    }

    fn function(&self, _name: &str) -> Option<Returns> {
        None
    }

    fn call(&self, name: &str, _args: Args) -> Result<Value> {
        bail!("no function {name}")
    }

    fn load(&self, _saltenv: &str, _path: &str) -> Result<Option<Vec<u8>>> {
        Ok(None)
    }
}
