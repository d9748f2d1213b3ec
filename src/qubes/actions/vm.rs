//! `qvm.vm`: several actions on one qube.

use anyhow::{Context, Result, bail};

use super::settings::property_name;
use super::step::{ActionStep, refuse_near_miss};
use super::{
    Action, Work, checks, create, devices, features, firewall, power, prefs, programs, remove,
    tags, volume,
};
use crate::arguments;
use crate::data::arguments::{Arguments, Keywords, Params};
use crate::data::{Map, Value};

type Reader = (&'static str, fn(Params) -> Result<ActionStep>);

const fn reader<A: Action>() -> Reader {
    (A::NAME, ActionStep::read::<A>)
}

/// In the order in which they run, however the file lists them, unless `actions` gives another.
const ACTIONS: [Reader; 21] = [
    reader::<checks::Exists>(),
    reader::<checks::Running>(),
    reader::<checks::Missing>(),
    reader::<checks::Halted>(),
    reader::<remove::QubeAbsent>(),
    reader::<programs::TemplateInstalled>(),
    reader::<create::QubePresent>(),
    reader::<create::QubeCloned>(),
    reader::<prefs::Prefs>(),
    reader::<volume::VolumeSizes>(),
    reader::<devices::Devices>(),
    reader::<features::QubeServices>(),
    reader::<features::Features>(),
    reader::<firewall::Firewall>(),
    reader::<tags::Tags>(),
    reader::<power::Unpause>(),
    reader::<power::Pause>(),
    reader::<power::Shutdown>(),
    reader::<power::Kill>(),
    reader::<power::Start>(),
    reader::<programs::RunCommand>(),
];

arguments! {
    pub struct SeveralActions {
        actions: Option<Vec<Value>>,
        options: Keywords,
    }
}

/// `prefs` for `qvm.prefs`.
pub(super) fn keyword(state: &str) -> &str {
    state.trim_start_matches("qvm.")
}

impl Work {
    /// The work of the state `qvm.FUNCTION`.
    pub fn of_state(function: &str, arguments: Map) -> Result<Self> {
        let action = ACTIONS.iter().find(|(state, _)| keyword(state) == function);
        match action {
            Some((_, read)) => Ok(Self {
                steps: vec![read(arguments.into())?],
                has_sections: false,
                set_by_prefs: Vec::new(),
            }),
            None if function == "vm" => SeveralActions::parse(&arguments.into())?.read(),
            None => bail!("there is no state qvm.{function}"),
        }
    }
}

impl SeveralActions {
    pub fn read(&self) -> Result<Work> {
        let known = ACTIONS.map(|(name, _)| keyword(name));
        let order: Vec<(String, bool)> = match &self.actions {
            Some(listed) => listed.iter().map(listed_action).collect(),
            None => known.iter().map(|&name| (name.into(), false)).collect(),
        };
        for key in self.options.0.keys().map(ToString::to_string) {
            let complaint = format!("Unknown action keyword: {key}");
            if !known.contains(&key.as_str()) {
                let candidates = [&known[..], &["actions"]].concat();
                refuse_near_miss(&complaint, &key, &candidates, |_| false)?;
                bail!(complaint);
            }
            if !order.iter().any(|(name, _)| *name == key) {
                bail!("{complaint}, which 'actions' does not list");
            }
        }
        let (mut steps, mut set_by_prefs) = (Vec::new(), Vec::new());
        for (name, may_fail) in order {
            let action = ACTIONS.iter().find(|(state, _)| keyword(state) == name);
            if let Some(((_, read), options)) = action.zip(self.options.0.get(&name)) {
                let params = params_of(&name, options)?;
                if name == "prefs" {
                    let keys = params.named.keys();
                    set_by_prefs.extend(keys.map(|key| property_name(&key.to_string())));
                }
                let step = read(params);
                let step = step.with_context(|| format!("in '{name}'"))?;
                steps.push(ActionStep { may_fail, ..step });
            }
        }
        Ok(Work {
            steps,
            has_sections: true,
            set_by_prefs,
        })
    }
}

fn listed_action(item: &Value) -> (String, bool) {
    match item.as_map().and_then(|map| map.iter().next()) {
        Some((name, manner)) => (
            name.to_string(),
            manner.to_string().to_lowercase().contains("pass"),
        ),
        None => (item.to_string(), false),
    }
}

fn params_of(name: &str, options: &Value) -> Result<Params> {
    let mut params = Params::default();
    match options {
        Value::List(items) => {
            for item in items {
                match item {
                    Value::Map(named) => params.named.extend(named),
                    word => params.rest.push(word.clone()),
                }
            }
        }
        Value::Map(named) if named.is_empty() => {}
        // The original drops the values. To apply them now would change qubes that it left alone.
        Value::Map(_) => bail!("'{name}' takes a list of options: start each line with '- '"),
        _ => bail!("'{name}' takes a list of options; for none, write '{name}: []'"),
    }
    Ok(params)
}
