//! `iptables.*`.

use anyhow::{Context, Result, bail};

use super::{Save, already_set, and_save, change};
use crate::data::arguments::{Arguments, FromValue, Given, Keywords, Truthy};
use crate::data::{Map, Value};
use crate::engine::{Machine, Outcome, State, StateCall, Status};
use crate::system::firewall::iptables::Iptables;
use crate::system::firewall::{FilterName, iptables_rule};
use crate::system::process::NotThereYet;
use crate::{arguments, state};

#[rustfmt::skip]
pub const STATES: &[State] = &[
    state!(Host, "iptables.append", "Adds a rule at the end of a chain. Other arguments are iptables' long options.", IptablesRule, |machine, call, rule| rule.apply(machine, &call.name, &call.params.named, IptablesRule::append)),
    state!(Host, "iptables.insert", "Adds a rule at a position in a chain.", IptablesRule, |machine, call, rule| rule.apply(machine, &call.name, &call.params.named, IptablesRule::insert)),
    state!(Host, "iptables.delete", "Removes a rule.", IptablesRule, |machine, call, rule| rule.apply(machine, &call.name, &call.params.named, IptablesRule::delete)),
    state!(Host, "iptables.chain_present", "Creates a chain.", Iptables, chain_present),
    state!(Host, "iptables.chain_absent", "Removes a chain with its rules.", Iptables, chain_absent),
    state!(Host, "iptables.set_policy", "Sets the policy of a built-in chain.", IptablesPolicy, set_policy),
    state!(Host, "iptables.flush", "Removes the rules of a chain, or of a table.", IptablesFlush, flush),
];

arguments! {
    struct SavedTable {
        iptables: Iptables,
        save: Truthy<Save>,
    }
}

impl SavedTable {
    fn saving(&self, machine: &Machine, outcome: Outcome) -> Outcome {
        let rules = self
            .save
            .0
            .as_ref()
            .map(|Save(path)| self.iptables.saved_rules(path.as_deref()));
        and_save(machine, outcome, rules)
    }

    fn require(&self, chain: &FilterName) -> Result<()> {
        if !self.iptables.has_chain(chain)? {
            bail!(NotThereYet(format!(
                "There is no chain {chain} in {}",
                self.iptables.place()
            )));
        }
        Ok(())
    }
}

arguments! {
    struct IptablesRule {
        chain: Option<FilterName>,
        table: SavedTable,
        // Formulas give `append` one too, such as `last`.
        position: Option<Value>,
        rules: Vec<Map> = [],
        // Undeclared, these three would be taken for slips of `watch`, `name` and `umask`.
        r#match: Given,
        name_: Given,
        mask: Given,
        options: Keywords,
    }
}

type RuleAction = fn(&IptablesRule, &Machine, &str, &FilterName, &[String]) -> Result<Outcome>;

impl IptablesRule {
    fn apply(
        &self,
        machine: &Machine,
        name: &str,
        given: &Map,
        action: RuleAction,
    ) -> Result<Outcome> {
        if self.rules.is_empty() {
            let chain = self.chain.as_ref().context("'chain' is required")?;
            let outcome = action(self, machine, name, chain, &self.words()?)?;
            return Ok(self.table.saving(machine, outcome));
        }
        let mut parsed = Vec::new();
        for mut rule in self.rules.iter().cloned() {
            let name = rule
                .remove("name")
                .map_or(name.to_owned(), |name| name.to_string());
            // Salt drops these, and so puts rules for IPv6 into the table of IPv4.
            for key in ["table", "family", "chain", "save"] {
                if let Some(value) = given.get(key) {
                    rule.entry(key).or_insert(value.clone());
                }
            }
            parsed.push((name, Self::parse(&rule.into())?));
        }
        let (mut all, mut changed) = (Outcome::unchanged(""), Vec::new());
        for (name, rule) in parsed {
            let outcome = rule
                .apply(machine, &name, given, action)
                .unwrap_or_else(|error| machine.outcome_of(error));
            changed.extend((!outcome.changes.is_empty()).then_some(name));
            all.comment = format!("{}\n{}", all.comment, outcome.comment)
                .trim_start()
                .to_owned();
            if outcome.status != Status::Succeeded {
                all.status = outcome.status;
            }
            // A later rule may count on this one.
            if all.status == Status::Failed {
                break;
            }
        }
        all.changes
            .extend((!changed.is_empty()).then_some(("locale", changed)));
        Ok(all)
    }

    fn words(&self) -> Result<Vec<String>> {
        let mut options = self.options.0.clone();
        for (key, given) in [
            ("match", &self.r#match),
            ("name_", &self.name_),
            ("mask", &self.mask),
        ] {
            options.extend(given.0.as_ref().map(|value| (key, value)));
        }
        iptables_rule::words(&options)
    }

    fn position(&self) -> Result<Option<i64>> {
        self.position
            .as_ref()
            .map(|given| i64::from_value("position", given))
            .transpose()
    }

    fn subject(&self, chain: &FilterName, words: &[String]) -> String {
        format!(
            "The rule '{}' in chain {chain} of {}",
            words.join(" "),
            self.table.iptables.place()
        )
    }

    fn add(
        &self,
        machine: &Machine,
        name: &str,
        chain: &FilterName,
        words: &[String],
        position: Option<i64>,
    ) -> Result<Outcome> {
        anyhow::ensure!(!words.is_empty(), "The rule is empty");
        let (iptables, subject) = (&self.table.iptables, self.subject(chain, words));
        if iptables.has_rule(chain, words)? {
            return Ok(already_set(machine, &subject));
        }
        change(machine, name, (&subject, "set"), |permit| {
            self.table.require(chain)?;
            let position = match position {
                None => return iptables.change(permit, &["-A", &chain.0], words),
                Some(from_end @ ..0) => {
                    (i64::try_from(iptables.rule_count(Some(chain))?)? + from_end + 1).max(1)
                }
                Some(position) => position,
            };
            iptables.change(permit, &["-I", &chain.0, &position.to_string()], words)
        })
    }

    fn append(
        &self,
        machine: &Machine,
        name: &str,
        chain: &FilterName,
        words: &[String],
    ) -> Result<Outcome> {
        self.add(machine, name, chain, words, None)
    }

    fn insert(
        &self,
        machine: &Machine,
        name: &str,
        chain: &FilterName,
        words: &[String],
    ) -> Result<Outcome> {
        self.add(
            machine,
            name,
            chain,
            words,
            Some(self.position()?.context("'position' is required")?),
        )
    }

    /// A position counts only where no rule is described, or each run would take another rule.
    fn delete(
        &self,
        machine: &Machine,
        name: &str,
        chain: &FilterName,
        words: &[String],
    ) -> Result<Outcome> {
        let iptables = &self.table.iptables;
        let (is_there, words) = match (words, self.position()?) {
            ([], None) => bail!("Describe the rule, or give its 'position'"),
            ([], Some(position)) => (
                position <= i64::try_from(iptables.rule_count(Some(chain))?)?,
                vec![position.to_string()],
            ),
            _ => (iptables.has_rule(chain, words)?, words.to_vec()),
        };
        let subject = self.subject(chain, &words);
        if !is_there {
            return Ok(Outcome::unchanged(format!("{subject} is already absent")));
        }
        change(machine, name, (&subject, "deleted"), |permit| {
            iptables.change(permit, &["-D", &chain.0], &words)?;
            // It may have been added more than once.
            while !self.options.0.is_empty() && iptables.has_rule(chain, &words)? {
                iptables.change(permit, &["-D", &chain.0], &words)?;
            }
            Ok(())
        })
    }
}

fn chain_present(machine: &Machine, call: &StateCall, iptables: Iptables) -> Result<Outcome> {
    let chain = FilterName::new(&call.name)?;
    let subject = format!("Chain {chain} in {}", iptables.place());
    if iptables.has_chain(&chain)? {
        return Ok(Outcome::unchanged(format!("{subject} already exists")));
    }
    change(machine, &call.name, (&subject, "created"), |permit| {
        iptables.change(permit, &["-N", &chain.0], &[])
    })
}

fn chain_absent(machine: &Machine, call: &StateCall, iptables: Iptables) -> Result<Outcome> {
    let chain = FilterName::new(&call.name)?;
    let subject = format!("Chain {chain} in {}", iptables.place());
    if !iptables.has_chain(&chain)? {
        return Ok(Outcome::unchanged(format!("{subject} is already absent")));
    }
    if iptables.policy(&chain)?.is_some() {
        bail!("{subject} is built in, and cannot be removed");
    }
    change(machine, &call.name, (&subject, "deleted"), |permit| {
        // Or it would be emptied, and then stay.
        if let Some(rule) = iptables.reference_to(&chain)? {
            bail!("{subject} is still used by the rule '{rule}'");
        }
        iptables.change(permit, &["-F", &chain.0], &[])?;
        iptables.change(permit, &["-X", &chain.0], &[])
    })
}

arguments! {
    struct IptablesPolicy {
        chain: FilterName,
        policy: FilterName,
        table: SavedTable,
    }
}

fn set_policy(
    machine: &Machine,
    call: &StateCall,
    IptablesPolicy {
        chain,
        policy,
        table,
    }: IptablesPolicy,
) -> Result<Outcome> {
    let (iptables, policy) = (&table.iptables, policy.0.to_uppercase());
    let subject = format!("The policy of chain {chain} in {}", iptables.place());
    let current = iptables
        .policy(&chain)?
        .with_context(|| format!("{chain} is not a built-in chain of {}", iptables.place()))?;
    let outcome = match current == policy {
        true => Outcome::unchanged(format!("{subject} is already {policy}")),
        false => change(
            machine,
            &call.name,
            (&subject, &format!("set to {policy}")),
            |permit| iptables.change(permit, &["-P", &chain.0, &policy], &[]),
        )?,
    };
    Ok(table.saving(machine, outcome))
}

arguments! {
    struct IptablesFlush {
        chain: Truthy<FilterName>,
        table: SavedTable,
    }
}

fn flush(
    machine: &Machine,
    call: &StateCall,
    IptablesFlush { chain, table }: IptablesFlush,
) -> Result<Outcome> {
    let (iptables, chain) = (&table.iptables, chain.0.as_ref());
    chain.map(|chain| table.require(chain)).transpose()?;
    let part = chain.map_or("Every chain".to_owned(), |chain| format!("Chain {chain}"));
    let subject = format!("{part} in {}", iptables.place());
    let outcome = match iptables.rule_count(chain)? {
        0 => Outcome::unchanged(format!("{subject} is already empty")),
        _ => change(machine, &call.name, (&subject, "flushed"), |permit| {
            iptables.change(
                permit,
                &["-F"],
                &Vec::from_iter(chain.map(FilterName::to_string)),
            )
        })?,
    };
    Ok(table.saving(machine, outcome))
}
