//! Compound targets and nodegroups. Salt splits them at spaces, matches each word and gives the
//! rest to Python's `eval`; what that would refuse matches nothing.

use std::iter::{Peekable, repeat_n};

use anyhow::{Result, bail, ensure};

use super::TargetRule;
use crate::data::{Map, Value};

/// Of parentheses, and of nodegroups within nodegroups.
const MAX_NESTING: usize = 64;
const MAX_WORDS: usize = 10_000;

const OPERATORS: [&str; 5] = ["and", "or", "not", "(", ")"];

#[derive(Debug, thiserror::Error)]
#[error("{0}")]
struct MalformedTarget(String);

pub fn parse(target: &str, nodegroups: &Map) -> Result<TargetRule> {
    let mut expander = Expander::new(nodegroups);
    for word in target.split_whitespace() {
        match nodegroup_name(word) {
            Some(name) => expander.add_group(name)?,
            None => expander.add_word(word.to_owned())?,
        }
    }
    expander.into_rule()
}

/// `(a or b)` as `( a or b )`. Salt takes those parentheses for parts of names, which none has.
pub fn with_parentheses_apart(target: &str) -> String {
    let (mut words, mut open) = (Vec::new(), 0);
    for word in target.split_whitespace() {
        let inner = word.trim_start_matches('(');
        let opening = word.len() - inner.len();
        open += opening;
        // A regular expression has pairs of its own.
        let unpaired = (inner.matches(')').count()).saturating_sub(inner.matches('(').count());
        let at_end = inner.len() - inner.trim_end_matches(')').len();
        let closing = unpaired.min(at_end).min(open);
        open -= closing;
        words.extend(repeat_n("(", opening));
        words.push(&inner[..inner.len() - closing]);
        words.extend(repeat_n(")", closing));
    }
    words.join(" ")
}

pub fn parse_nodegroup(name: &str, nodegroups: &Map) -> Result<TargetRule> {
    let mut expander = Expander::new(nodegroups);
    expander.add_group(name)?;
    expander.into_rule()
}

fn nodegroup_name(word: &str) -> Option<&str> {
    word.strip_prefix("N@").filter(|name| !name.is_empty())
}

/// Replaces nodegroups by their words.
struct Expander<'a> {
    nodegroups: &'a Map,
    words: Vec<String>,
    open_groups: Vec<String>,
    undefined: Option<String>,
    steps: usize,
}

impl<'a> Expander<'a> {
    fn new(nodegroups: &'a Map) -> Self {
        Self {
            nodegroups,
            words: Vec::new(),
            open_groups: Vec::new(),
            undefined: None,
            steps: 0,
        }
    }

    fn count_step(&mut self) -> Result<()> {
        self.steps += 1;
        ensure!(
            self.steps <= MAX_WORDS,
            "the target has more than the limit of {MAX_WORDS} words"
        );
        Ok(())
    }

    fn add_word(&mut self, word: String) -> Result<()> {
        self.words.push(word);
        self.count_step()
    }

    fn add_group(&mut self, name: &str) -> Result<()> {
        self.count_step()?;
        ensure!(
            self.open_groups.len() < MAX_NESTING,
            "nodegroups are nested deeper than the limit of {MAX_NESTING}"
        );
        let is_circular = self.open_groups.iter().any(|open| open == name);
        let words: Vec<String> = match self.nodegroups.get(name).filter(|_| !is_circular) {
            Some(Value::Str(text)) => text.split_whitespace().map(str::to_owned).collect(),
            Some(Value::List(items)) => items.iter().map(Value::to_string).collect(),
            _ => {
                self.undefined = Some(name.to_owned());
                return Ok(());
            }
        };
        if let Some(word) = as_one_word(&words) {
            return self.add_word(word);
        }
        // Salt leaves the parentheses off an outermost group that names no other.
        let is_enclosed =
            !self.open_groups.is_empty() || words.iter().any(|word| nodegroup_name(word).is_some());
        self.words.extend(is_enclosed.then(|| "(".to_owned()));
        self.open_groups.push(name.to_owned());
        for word in words {
            match nodegroup_name(&word) {
                Some(inner) => self.add_group(inner)?,
                None => self.add_word(word)?,
            }
        }
        self.open_groups.pop();
        self.words.extend(is_enclosed.then(|| ")".to_owned()));
        Ok(())
    }

    fn into_rule(self) -> Result<TargetRule> {
        let mut parser = TargetParser {
            words: self.words.iter().map(String::as_str).peekable(),
            depth: 0,
        };
        parser.whole().or_else(|error| {
            let MalformedTarget(fault) = error.downcast()?;
            let undefined = self.undefined.as_ref();
            Ok(TargetRule::Never(undefined.map_or(fault, |name| {
                format!("the nodegroup '{name}' is not defined")
            })))
        })
    }
}

/// A nodegroup of bare names is a list, or a regular expression if it looks like one.
fn as_one_word(words: &[String]) -> Option<String> {
    let is_special = |word: &String| {
        OPERATORS.contains(&word.as_str())
            || word.contains('*')
            || matches!(word.as_bytes(), [b'A'..=b'Z', b'@', ..])
    };
    if words.iter().any(is_special) {
        return None;
    }
    let joined = words.join(",");
    let is_regex = joined.contains(['(', '[', '{', '\\', '?', '}', ']', ')']);
    Some(format!("{}@{joined}", if is_regex { 'E' } else { 'L' }))
}

struct TargetParser<'a, Words: Iterator<Item = &'a str>> {
    words: Peekable<Words>,
    depth: usize,
}

impl<'a, Words: Iterator<Item = &'a str>> TargetParser<'a, Words> {
    fn take(&mut self, operator: &str) -> bool {
        self.words.next_if_eq(&operator).is_some()
    }

    fn whole(&mut self) -> Result<TargetRule> {
        let rule = self.alternatives()?;
        match self.words.next() {
            None => Ok(rule),
            Some(word) => bail!(MalformedTarget(format!(
                "expected 'and' or 'or' before '{word}'"
            ))),
        }
    }

    fn alternatives(&mut self) -> Result<TargetRule> {
        let mut rules = vec![self.conjunction()?];
        while self.take("or") {
            rules.push(self.conjunction()?);
        }
        Ok(joined(rules, TargetRule::Any))
    }

    fn conjunction(&mut self) -> Result<TargetRule> {
        let mut rules = vec![self.negation()?];
        // `a not b` means `a and not b`.
        while self.take("and") || self.words.peek() == Some(&"not") {
            rules.push(self.negation()?);
        }
        Ok(joined(rules, TargetRule::All))
    }

    fn negation(&mut self) -> Result<TargetRule> {
        if self.take("not") {
            return Ok(TargetRule::Not(Box::new(self.operand()?)));
        }
        self.operand()
    }

    fn operand(&mut self) -> Result<TargetRule> {
        match self.words.next() {
            Some("(") => self.enclosed(),
            Some(word) if OPERATORS.contains(&word) => {
                bail!(MalformedTarget(format!(
                    "'{word}' stands where a name belongs"
                )))
            }
            Some(word) => parse_word(word),
            None => bail!(MalformedTarget("a name is missing at the end".to_owned())),
        }
    }

    fn enclosed(&mut self) -> Result<TargetRule> {
        if self.take(")") {
            return Ok(TargetRule::Never("the parentheses are empty".to_owned()));
        }
        self.depth += 1;
        ensure!(
            self.depth <= MAX_NESTING,
            "parentheses are nested deeper than the limit of {MAX_NESTING}"
        );
        let rule = self.alternatives()?;
        self.depth -= 1;
        if !self.take(")") {
            let fault = "a '(' is not closed; a ')' needs spaces around it";
            bail!(MalformedTarget(fault.to_owned()));
        }
        Ok(rule)
    }
}

fn joined(rules: Vec<TargetRule>, operator: fn(Vec<TargetRule>) -> TargetRule) -> TargetRule {
    <[TargetRule; 1]>::try_from(rules).map_or_else(operator, |[only]| only)
}

/// `G@os:Debian`, `G|@os|Debian`, or else a glob.
fn parse_word(word: &str) -> Result<TargetRule> {
    let mut characters = word.chars();
    let engine = characters.next().unwrap_or_default();
    let after_engine = characters.as_str();
    let own_delimiter = characters.next().filter(|_| "GPIJ".contains(engine));
    fn pattern_in(rest: &str) -> Option<&str> {
        rest.strip_prefix('@').filter(|pattern| !pattern.is_empty())
    }
    let with_delimiter = own_delimiter.zip(pattern_in(characters.as_str()));
    let Some((delimiter, pattern)) = with_delimiter.or(Some(':').zip(pattern_in(after_engine)))
    else {
        return TargetRule::simple("glob", word, ":");
    };
    let matcher = match engine {
        'G' => "grain",
        'P' => "grain_pcre",
        'I' => "pillar",
        'J' => "pillar_pcre",
        'L' => "list",
        'S' => "ipcidr",
        'E' => "pcre",
        'R' => bail!(MalformedTarget("'R@' needs a range server".to_owned())),
        _ => return TargetRule::simple("glob", word, ":"),
    };
    TargetRule::simple(matcher, pattern, &delimiter.to_string())
}
