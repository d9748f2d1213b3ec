//! `alternatives.*`: which of several programs a common name leads to.

use std::path::Path;

use anyhow::{Result, bail};

use crate::data::Value;
use crate::engine::{Function, Params};
use crate::system::process::Program;

#[rustfmt::skip]
pub const FUNCTIONS: &[Function] = &[
    Function::host("alternatives.display", "name", "What `update-alternatives` says about a name.", |_, params| Ok(named(params)?.description.trim_end().into())),
    Function::host("alternatives.show_current", "name", "The path that a name leads to, or False.", |_, params| {
        Ok(named(params)?.current.map_or(false.into(), Value::from))
    }),
    Function::host("alternatives.check_exists", "name, path", "Whether a path is registered for a name.", |_, params| {
        Ok(named(params)?.offers(&params.required_text("path")?).into())
    }),
    Function::host("alternatives.check_installed", "name, path", "Whether a name leads to a path.", |_, params| {
        Ok((named(params)?.current == params.text("path")?).into())
    }),
    Function::host("alternatives.install", "name, link, path, priority", "Registers a path for a name.", |_, params| {
        pass_on("--install", params, &["link", "name", "path", "priority"])
    }),
    Function::host("alternatives.remove", "name, path", "Unregisters a path.", |_, params| pass_on("--remove", params, &["name", "path"])),
    Function::host("alternatives.set", "name, path", "Chooses the path for a name.", |_, params| pass_on("--set", params, &["name", "path"])),
    Function::host("alternatives.auto", "name", "Lets priority choose the path.", |_, params| pass_on("--auto", params, &["name"])),
];

/// Debian's tool and Fedora's answer to this one name.
pub fn update(arguments: &[&str]) -> Program {
    Program::new("update-alternatives")
        .env("LC_ALL", "C")
        .args(arguments)
}

fn named(params: &Params) -> Result<Alternative> {
    Alternative::read(&params.required_text("name")?)
}

fn pass_on(action: &str, params: &Params, arguments: &[&str]) -> Result<Value> {
    let values = arguments
        .iter()
        .map(|argument| params.required_text(argument))
        .collect::<Result<Vec<_>>>()?;
    Ok(update(&[action])
        .args(values)
        .output(crate::system::Permit::unconverted())?
        .trim_end()
        .into())
}

pub struct Alternative {
    /// Empty for a name that nothing is registered for.
    description: String,
    pub current: Option<String>,
}

impl Alternative {
    pub fn read(name: &str) -> Result<Self> {
        if name.is_empty() || name.starts_with('-') || name.contains('/') {
            bail!("{name:?} is not the name of an alternative");
        }
        let current = Path::new("/etc/alternatives").join(name).read_link().ok();
        let description = update(&["--display", name])
            .run(crate::system::Permit::unconverted())?
            .stdout;
        Ok(Self {
            description,
            current: current.map(|path| path.to_string_lossy().into_owned()),
        })
    }

    pub fn offers(&self, path: &str) -> bool {
        self.description.lines().any(|line| {
            line.strip_prefix(path)
                .is_some_and(|rest| rest.starts_with(" - "))
        })
    }

    pub fn is_automatic(&self) -> bool {
        self.description
            .lines()
            .next()
            .is_some_and(|line| line.ends_with(" auto mode") || line.ends_with(" is auto."))
    }
}
