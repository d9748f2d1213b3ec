//! One action with its arguments read.

use anyhow::{Result, bail, ensure};

use super::{Action, BareWords, QubeJob};
use crate::data::arguments::{Arguments, Declared, FromValue, Params, Shape, flatten};
use crate::data::spelling::nearest;
use crate::data::{Map, Value};

type Body = Box<dyn Fn(&mut QubeJob) -> Result<()>>;

pub(super) struct ActionStep {
    pub name: &'static str,
    pub changes_key: Option<&'static str>,
    pub needs_rehearsal: bool,
    /// `ACTION: pass` in the `actions` of `qvm.vm`.
    pub may_fail: bool,
    pub warnings: Vec<String>,
    pub body: Body,
}

impl ActionStep {
    pub fn read<A: Action>(mut params: Params) -> Result<Self> {
        let form = ActionForm {
            name: A::NAME,
            declared: flatten(A::DECLARED),
            flags: A::Flags::DECLARED,
            bare_words: A::BARE_WORDS,
        };
        let (flags, warnings) = take_flags(&form, &mut params)?;
        let (action, flags) = (A::parse(&params)?, A::Flags::parse(&flags.into())?);
        action.check()?;
        Ok(Self {
            name: A::NAME,
            changes_key: A::CHANGES_KEY,
            needs_rehearsal: A::NEEDS_REHEARSAL,
            may_fail: false,
            warnings,
            body: Box::new(move |job| action.perform(&flags, job)),
        })
    }
}

/// What an action declares.
struct ActionForm {
    name: &'static str,
    declared: Vec<Declared>,
    flags: &'static [Declared],
    bare_words: BareWords,
}

/// Leaves only named arguments in `params`. Returns the flags, and the warnings for both.
fn take_flags(form: &ActionForm, params: &mut Params) -> Result<(Map, Vec<String>)> {
    let declared = &form.declared;
    let mut warnings = Vec::from_iter(place_bare_words(form, params)?);
    let mut flags = Map::new();
    if let Some(given) = params.named.get("flags").filter(|flags| !flags.is_null()) {
        for flag in Vec::<String>::from_value("flags", given)? {
            flags.insert(flag, true);
        }
    }
    for &Declared { name, shape } in declared {
        if let Shape::Unsupported(reason) = shape {
            let is_given = params.named.get(name).is_some_and(Value::is_true);
            ensure!(
                !is_given && !flags.contains(name),
                "{} does not support '{name}': {reason}",
                form.name
            );
        }
    }
    let takes_any = declared
        .iter()
        .any(|it| matches!(it.shape, Shape::Keywords));
    if !takes_any {
        warnings.extend(strays(
            form.name,
            "argument",
            &params.named,
            declared,
            "flags",
        )?);
    }
    warnings.extend(strays(form.name, "flag", &flags, form.flags, "quiet")?);

    params.named.remove("flags");
    Ok((flags, warnings))
}

/// A warning for each name in `given` that is neither declared nor `common` to all actions.
fn strays(
    action: &str,
    what: &str,
    given: &Map,
    declared: &[Declared],
    common: &'static str,
) -> Result<Vec<String>> {
    let known: Vec<_> = declared.iter().map(|it| it.name).chain([common]).collect();
    let names = given.keys().map(ToString::to_string);
    let stray = |name: String| {
        let complaint = format!("{action} has no {what} '{name}'");
        refuse_near_miss(&complaint, &name, &known, |meant| given.contains(meant))?;
        Ok(format!("{complaint}; it was ignored"))
    };
    names
        .filter(|name| !known.contains(&name.as_str()))
        .map(stray)
        .collect()
}

/// To ignore `netvn: none` would leave a qube online, so a stray name fails when it is a slip for
/// one that is not itself given.
pub(super) fn refuse_near_miss(
    complaint: &str,
    stray: &str,
    known: &[&str],
    is_given: impl Fn(&str) -> bool,
) -> Result<()> {
    let plain = |name: &str| name.to_ascii_lowercase().replace('-', "_");
    let respelt = known.iter().find(|known| plain(known) == plain(stray));
    let meant = respelt.map(|known| (*known).to_owned());
    match meant.or_else(|| nearest(&stray.to_ascii_lowercase(), known)) {
        Some(meant) if !is_given(&meant) => bail!("{complaint}. Did you mean '{meant}'?"),
        _ => Ok(()),
    }
}

/// Returns a warning for the words that have no place, which the original drops.
fn place_bare_words(form: &ActionForm, params: &mut Params) -> Result<Option<String>> {
    let mut words = std::mem::take(&mut params.rest);
    let Some(first) = words.first().map(ToString::to_string) else {
        return Ok(None);
    };
    let verbs: Vec<_> = form.declared.iter().map(|it| it.name).collect();
    let argument = match form.bare_words {
        BareWords::ItemsOf(argument) => argument,
        BareWords::VerbFirst if verbs.contains(&first.as_str()) => {
            words.remove(0);
            ensure!(
                !words.is_empty() || first == "list",
                "{}: nothing follows '{first}'; it can also be given as {first}='[...]'",
                form.name
            );
            &first
        }
        BareWords::VerbFirst => {
            let complaint = format!(
                "{}: '{first}' is not one of: {}",
                form.name,
                verbs.join(" ")
            );
            refuse_near_miss(&complaint, &first, &verbs, |_| false)?;
            return Ok(Some(format!("{complaint}; it was ignored")));
        }
        BareWords::Ignored => {
            let name = form.name;
            return Ok(Some(format!(
                "{name} has no use for '{first}'; it was ignored"
            )));
        }
    };
    let given = params.named.get(argument).filter(|given| !given.is_null());
    let items = [given.map_or(&[][..], Value::one_or_many), &words].concat();
    params.named.insert(argument, items);
    Ok(None)
}
