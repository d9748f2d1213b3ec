//! `nftables.*`.

use anyhow::{Context, Result, bail};

use super::{Save, already_set, and_save, change};
use crate::data::arguments::Truthy;
use crate::engine::{Machine, Outcome, State, StateCall};
use crate::system::firewall::FilterName;
use crate::system::firewall::nftables::{self, NftChain, NftFamily, NftTable};
use crate::system::firewall::nftables_rule::NftRule;
use crate::system::process::NotThereYet;
use crate::{arguments, state};

#[rustfmt::skip]
pub const STATES: &[State] = &[
    state!(Host, "nftables.append", "Adds a rule at the end of a chain.", NftRuleArguments, |machine, call, rule| rule.add(machine, call, "add")),
    state!(Host, "nftables.insert", "Adds a rule at the start of a chain, or before the rule whose handle is `position`.", NftRuleArguments, |machine, call, rule| rule.add(machine, call, "insert")),
    state!(Host, "nftables.delete", "Removes a rule.", NftRuleArguments, delete),
    state!(Host, "nftables.table_present", "Creates a table.", NftFamilyArguments, |machine, call, family| family.set_table(machine, call, true)),
    state!(Host, "nftables.table_absent", "Removes a table with all that it holds.", NftFamilyArguments, |machine, call, family| family.set_table(machine, call, false)),
    state!(Host, "nftables.chain_present", "Creates a chain.", NewChain, chain_present),
    state!(Host, "nftables.chain_absent", "Removes a chain with its rules.", InTable, chain_absent),
    state!(Host, "nftables.set_policy", "Sets the policy of a base chain.", NftPolicy, set_policy),
    state!(Host, "nftables.flush", "Removes the rules of a chain, or of a table.", NftFlush, flush),
];

arguments! {
    struct NftFamilyArguments {
        family: NftFamily = "ip",
        save: Truthy<Save>,
        save_filename: Option<String>,
    }
}

impl NftFamilyArguments {
    /// Runs nft's `commands`, if there are any to run, and saves.
    fn settle(
        &self,
        machine: &Machine,
        call: &StateCall,
        (subject, done): (&str, &str),
        commands: Option<String>,
    ) -> Result<Outcome> {
        let outcome = match commands {
            Some(commands) => change(machine, &call.name, (subject, done), |permit| {
                nftables::change(permit, &commands)
            })?,
            None if done == "set" => already_set(machine, subject),
            None => Outcome::unchanged(format!("{subject} is already {done}")),
        };
        let path = |Save(path): &Save| path.clone().or(self.save_filename.clone());
        Ok(and_save(
            machine,
            outcome,
            self.save
                .0
                .as_ref()
                .map(|save| nftables::saved_rules(path(save).as_deref())),
        ))
    }

    fn set_table(&self, machine: &Machine, call: &StateCall, is_wanted: bool) -> Result<Outcome> {
        let table = NftTable::new(self.family, &FilterName::new(&call.name)?);
        let (verb, done) = if is_wanted {
            ("add", "created")
        } else {
            ("delete", "deleted")
        };
        let commands =
            (table.contents()?.is_some() != is_wanted).then(|| format!("{verb} table {table}"));
        self.settle(machine, call, (&format!("Table {table}"), done), commands)
    }
}

arguments! {
    struct InTable {
        table: FilterName = "filter",
        family: NftFamilyArguments,
    }
}

impl InTable {
    fn table(&self) -> NftTable {
        NftTable::new(self.family.family, &self.table)
    }

    fn existing(&self, name: &FilterName) -> Result<NftChain> {
        let table = self.table();
        Ok(table
            .chain(name)?
            .ok_or_else(|| NotThereYet(format!("There is no chain {name} in table {table}")))?)
    }
}

arguments! {
    struct NftRuleArguments {
        chain: FilterName,
        place: InTable,
        position: Truthy<u64>,
        rule: NftRule,
    }
}

impl NftRuleArguments {
    fn add(&self, machine: &Machine, call: &StateCall, verb: &str) -> Result<Outcome> {
        let (table, chain, text) = (
            self.place.table(),
            &self.chain,
            self.rule.text(self.place.family.family)?,
        );
        let rules = self.place.existing(chain)?.rules;
        let listed = table.as_listed(&text)?;
        let position = self
            .position
            .0
            .map_or(String::new(), |handle| format!("position {handle} "));
        let is_missing = rules.iter().all(|(rule, _)| *rule != listed);
        let commands = is_missing.then(|| format!("{verb} rule {table} {chain} {position}{text}"));
        let subject = format!("The rule '{listed}' in chain {chain} of table {table}");
        self.place
            .family
            .settle(machine, call, (&subject, "set"), commands)
    }
}

fn delete(machine: &Machine, call: &StateCall, rule: NftRuleArguments) -> Result<Outcome> {
    let (table, chain, text) = (
        rule.place.table(),
        &rule.chain,
        rule.rule.text(rule.place.family.family)?,
    );
    let mut commands = String::new();
    if let Some(found) = table.chain(chain)? {
        let listed = table.as_listed(&text)?;
        let is_meant = |(text, handle): &&(String, u64)| {
            *text == listed && rule.position.0.is_none_or(|only| only == *handle)
        };
        commands.extend(
            found
                .rules
                .iter()
                .filter(is_meant)
                .map(|(_, handle)| format!("delete rule {table} {chain} handle {handle}\n")),
        );
    }
    let subject = format!("The rule '{text}' in chain {chain} of table {table}");
    rule.place.family.settle(
        machine,
        call,
        (&subject, "deleted"),
        (!commands.is_empty()).then_some(commands),
    )
}

arguments! {
    struct NewChain {
        place: InTable,
        table_type: Option<FilterName>,
        hook: Option<FilterName>,
        priority: Option<String>,
    }
}

fn chain_present(machine: &Machine, call: &StateCall, wanted: NewChain) -> Result<Outcome> {
    let (table, name) = (wanted.place.table(), FilterName::new(&call.name)?);
    let hook = match (&wanted.table_type, &wanted.hook, &wanted.priority) {
        (None, None, None) => None,
        (Some(kind), Some(hook), Some(priority)) if !priority.contains([';', '\n', '}']) => {
            Some((format!("type {kind} hook {hook} "), priority))
        }
        _ => bail!("A base chain needs all of 'table_type', 'hook' and 'priority'"),
    };
    let commands = match (table.chain(&name)?, hook) {
        (Some(found), Some((hook, _)))
            if !found
                .hook
                .as_ref()
                .is_some_and(|line| line.starts_with(&hook)) =>
        {
            bail!(
                "Chain {name} in table {table} exists, and is not of {}",
                hook.trim_end()
            )
        }
        (Some(_), _) => None,
        (None, _) if machine.permit().is_some() && table.contents()?.is_none() => {
            bail!("There is no table {table}")
        }
        (None, Some((hook, priority))) => Some(format!(
            "add chain {table} {name} {{ {hook}priority {priority}; }}"
        )),
        (None, None) => Some(format!("add chain {table} {name}")),
    };
    wanted.place.family.settle(
        machine,
        call,
        (&format!("Chain {name} in table {table}"), "created"),
        commands,
    )
}

fn chain_absent(machine: &Machine, call: &StateCall, place: InTable) -> Result<Outcome> {
    let (table, name) = (place.table(), FilterName::new(&call.name)?);
    let commands = table
        .chain(&name)?
        .map(|_| format!("flush chain {table} {name}\ndelete chain {table} {name}"));
    place.family.settle(
        machine,
        call,
        (&format!("Chain {name} in table {table}"), "deleted"),
        commands,
    )
}

arguments! {
    struct NftPolicy {
        chain: FilterName,
        policy: FilterName,
        place: InTable,
    }
}

fn set_policy(
    machine: &Machine,
    call: &StateCall,
    NftPolicy {
        chain,
        policy,
        place,
    }: NftPolicy,
) -> Result<Outcome> {
    let (table, policy, found) = (
        place.table(),
        policy.0.to_lowercase(),
        place.existing(&chain)?,
    );
    let current = found
        .policy()
        .with_context(|| format!("Chain {chain} in table {table} has no hook, and so no policy"))?;
    let commands =
        (current != policy).then(|| format!("add chain {table} {chain} {{ policy {policy}; }}"));
    let subject = format!("The policy of chain {chain} in table {table}");
    place.family.settle(
        machine,
        call,
        (&subject, &format!("set to {policy}")),
        commands,
    )
}

arguments! {
    struct NftFlush {
        chain: Truthy<FilterName>,
        place: InTable,
        ignore_absence: bool = false,
    }
}

fn flush(
    machine: &Machine,
    call: &StateCall,
    NftFlush {
        chain,
        place,
        ignore_absence,
    }: NftFlush,
) -> Result<Outcome> {
    let table = place.table();
    let (what, found) = match &chain.0 {
        Some(chain) => (format!("chain {table} {chain}"), table.chain(chain)?),
        None => (format!("table {table}"), table.contents()?),
    };
    if found.is_none() && !ignore_absence {
        bail!(NotThereYet(format!("There is no {what}")));
    }
    let commands = found
        .filter(|found| !found.rules.is_empty())
        .map(|_| format!("flush {what}"));
    place
        .family
        .settle(machine, call, (&format!("The {what}"), "flushed"), commands)
}
