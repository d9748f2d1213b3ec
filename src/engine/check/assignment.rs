//! What a machine is checked for: the highstate, some SLS files, or the work of a step.

use anyhow::Result;

use crate::arguments;
use crate::data::Value;
use crate::data::arguments::{Arguments, Params};
use crate::engine::{Low, Place, StepScope, StepStates, StepTarget};
use crate::tree::Config;
use crate::tree::matchers;
use crate::tree::pillar::PillarRequest;

/// An SLS that the command line of `check` asks for.
pub struct Named {
    pub saltenv: String,
    pub name: String,
    /// A glob also finds the parts of a formula that nobody applies on their own.
    pub is_from_glob: bool,
}

pub enum AssignedSls {
    /// What the tops give, or this top file.
    ByTops(Option<String>),
    /// As one run applies them.
    Together(Vec<String>),
    /// They may be meant for another machine.
    EachAlone(Vec<Named>),
}

pub struct CheckAssignment {
    pub sls: AssignedSls,
    pub saltenv: Option<String>,
    pub pillar: Option<PillarRequest>,
    pub exclude: Vec<Value>,
    /// The step that asks for it, where a missing SLS is reported.
    pub asked_at: Option<Place>,
    /// How many steps it is inside.
    pub depth: usize,
}

impl CheckAssignment {
    pub fn of(sls: AssignedSls) -> Self {
        Self {
            sls,
            saltenv: None,
            pillar: None,
            exclude: Vec::new(),
            asked_at: None,
            depth: 0,
        }
    }

    /// `names` in one run; with none, the highstate.
    pub fn of_run(names: Vec<String>, exclude: Option<&Value>) -> Self {
        let entries = exclude.map_or(&[][..], Value::one_or_many).iter();
        let split = |entry: &Value| match entry {
            Value::Str(names) => names.split(',').map(|name| name.trim().into()).collect(),
            other => vec![other.clone()],
        };
        Self {
            exclude: entries
                .filter(|entry| entry.is_true())
                .flat_map(split)
                .collect(),
            ..Self::of(match names.is_empty() {
                true => AssignedSls::ByTops(None),
                false => AssignedSls::Together(names),
            })
        }
    }

    fn of_step(scope: StepScope) -> Result<Self> {
        let sls = match scope.states()? {
            StepStates::Highstate => AssignedSls::ByTops(None),
            StepStates::OfTop(top) => AssignedSls::ByTops(Some(top.to_owned())),
            StepStates::Named(names) => AssignedSls::Together(names.to_vec()),
        };
        let (overrides, pillarenv) = (scope.pillar.0, scope.pillarenv.0);
        Ok(Self {
            sls,
            saltenv: scope.saltenv.0,
            pillar: (overrides.is_some() || pillarenv.is_some()).then(|| PillarRequest {
                pillarenv,
                overrides: overrides.unwrap_or_default(),
            }),
            ..Self::of_run(Vec::new(), scope.exclude.0.as_ref())
        })
    }

    pub fn is_highstate(&self) -> bool {
        matches!(self.sls, AssignedSls::ByTops(None))
    }

    pub fn is_certainly_meant(&self) -> bool {
        !matches!(self.sls, AssignedSls::EachAlone(_))
    }
}

/// A step can apply the SLS that it stands in, with another pillar each time.
pub const DEEPEST_STEP: usize = 8;

/// A `salt.state` or `salt.function` of the tree.
pub struct DeclaredStep {
    pub id: String,
    pub place: Place,
    pub target: StepTarget,
    /// `None` for a function.
    pub assignment: Option<CheckAssignment>,
}

arguments! {
    struct StepArguments {
        tgt: Value,
        tgt_type: String = "glob",
        scope: StepScope,
    }
}

impl DeclaredStep {
    /// `None` for another state, and for one whose arguments are at fault: that is reported anyway.
    pub fn of(low: &Low, config: &Config, depth: usize) -> Option<Result<Self>> {
        let is_state = match (low.module.as_str(), low.function.as_str()) {
            ("salt", "state") => true,
            ("salt", "function") => false,
            _ => return None,
        };
        let has_slot = low
            .arguments
            .values()
            .any(|value| crate::engine::run::slot_function(value).is_some());
        let params = Params {
            named: (*low.arguments).clone(),
            ..Params::default()
        };
        let step = StepArguments::parse(&params).ok().filter(|_| !has_slot)?;
        let read = || {
            let nodegroups = matchers::nodegroups(&config.opts);
            let target = StepTarget::parse(&step.tgt, &step.tgt_type, &nodegroups)?;
            let assignment = is_state.then(|| CheckAssignment::of_step(step.scope));
            Ok(Self {
                id: low.id.clone(),
                place: low.place.clone(),
                target,
                assignment: assignment.transpose()?.map(|assignment| CheckAssignment {
                    asked_at: Some(low.place.clone()),
                    depth: depth + 1,
                    ..assignment
                }),
            })
        };
        Some(read())
    }
}
