//! Builds a value from YAML events, without recursion.

use std::collections::HashMap;
use std::hash::BuildHasher;

use libyaml_safer::EventData;

use super::simple::{self, SimpleEvent};
use super::{events, look_alikes, scalar};
use crate::data::limits::{MAX_ALIAS_BYTES, check_document};
use crate::data::{Map, ParseError, Value};

const STANDARD_TAGS: &str = "tag:yaml.org,2002:";

/// What one value costs in memory before its text.
const VALUE_BYTES: usize = 32;

#[derive(Debug, Default, PartialEq)]
pub struct YamlDocument {
    pub value: Value,
    pub lines: KeyLines,
}

/// The lines of a document's top-level keys, and of the keys one level below each. They are kept by
/// a hash of the keys, which spares a copy of each; a collision could only misplace a message.
#[derive(Debug, Default, PartialEq)]
pub struct KeyLines(HashMap<u64, u32, foldhash::fast::RandomState>);

impl KeyLines {
    fn hash_of(keys: &[&Value]) -> u64 {
        foldhash::quality::FixedState::default().hash_one(keys)
    }

    fn note(&mut self, keys: &[&Value], line: u32) {
        self.0.insert(Self::hash_of(keys), line);
    }

    /// The line, from 1, of the key that `keys` lead to, or else of the nearest one above it.
    pub fn find(&self, keys: &[&Value]) -> Option<u32> {
        let line_at = |depth| self.0.get(&Self::hash_of(&keys[..depth])).copied();
        (1..=keys.len().min(2)).rev().find_map(line_at)
    }
}

/// An empty text is `Null`.
pub fn parse(text: &str) -> Result<Value, ParseError> {
    Ok(load(text, false)?.value)
}

/// As Salt's `yaml` renderer reads a file: its mappings are [`Map::ordered`].
pub fn parse_document(text: &str) -> Result<YamlDocument, ParseError> {
    load(text, true)
}

fn load(text: &str, is_file: bool) -> Result<YamlDocument, ParseError> {
    load_simple(text, is_file).map_or_else(|| load_any(text, is_file), Ok)
}

pub(super) fn load_simple(text: &str, is_file: bool) -> Option<YamlDocument> {
    let mut loader = YamlLoader {
        is_file,
        ..YamlLoader::default()
    };
    simple::for_each(text, &mut |event, line| {
        let visited = match event {
            SimpleEvent::Plain(text) => loader.scalar(text.to_owned(), None, true, None, line),
            SimpleEvent::Quoted(text) => loader.scalar(text.to_owned(), None, false, None, line),
            SimpleEvent::ListStart => loader.start(Value::List(Vec::new()), None, None, line),
            SimpleEvent::MappingStart => loader.start(loader.new_map().into(), None, None, line),
            SimpleEvent::End => loader.end(),
        };
        visited.ok()
    })?;
    Some(loader.document)
}

pub(super) fn load_any(text: &str, is_file: bool) -> Result<YamlDocument, ParseError> {
    let mut loader = YamlLoader {
        is_file,
        has_look_alikes: look_alikes::are_in(text),
        ..YamlLoader::default()
    };
    events::for_each(text, |event, line| loader.visit(event, line))?;
    Ok(loader.document)
}

#[derive(Default)]
struct YamlLoader {
    document: YamlDocument,
    has_started: bool,
    /// Whether lines and the order of keys are kept.
    is_file: bool,
    has_look_alikes: bool,
    open: Vec<Open>,
    anchors: HashMap<String, YamlNode>,
    alias_bytes: usize,
    values: usize,
}

/// A finished value, measured so that aliases can be held to the limits.
#[derive(Clone)]
struct YamlNode {
    value: Value,
    bytes: usize,
    depth: usize,
}

/// A list or mapping whose end has not come yet.
struct Open {
    node: YamlNode,
    anchor: Option<String>,
    line: u32,
    key: Option<YamlKey>,
    /// The entries that `<<` keys brought, with the line of each `<<`.
    merged: Vec<(Value, Value, u32)>,
}

enum YamlKey {
    Merge(u32),
    Ordinary(Value, u32),
}

impl YamlLoader {
    fn visit(&mut self, event: EventData, line: u32) -> Result<(), ParseError> {
        match event {
            EventData::DocumentStart { .. } if std::mem::replace(&mut self.has_started, true) => {
                Err(ParseError::at(
                    line,
                    "expected a single document in the stream but found another document",
                ))
            }
            EventData::Scalar {
                anchor,
                tag,
                value,
                plain_implicit,
                ..
            } => self.scalar(value, tag, plain_implicit, anchor, line),
            EventData::Alias { anchor } => self.alias(&anchor, line),
            EventData::SequenceStart { anchor, tag, .. } => {
                self.start(Value::List(Vec::new()), tag, anchor, line)
            }
            EventData::MappingStart { anchor, tag, .. } => {
                self.start(self.new_map().into(), tag, anchor, line)
            }
            EventData::SequenceEnd | EventData::MappingEnd => self.end(),
            _ => Ok(()),
        }
    }

    fn new_map(&self) -> Map {
        if self.is_file {
            Map::ordered()
        } else {
            Map::new()
        }
    }

    fn scalar(
        &mut self,
        text: String,
        tag: Option<String>,
        is_plain: bool,
        anchor: Option<String>,
        line: u32,
    ) -> Result<(), ParseError> {
        if self.has_look_alikes {
            let is_key = self.open.last().is_some_and(Open::awaits_key);
            let is_word = self.is_file && !text.contains([' ', '\n']);
            if let Some(fault) = look_alikes::hidden_in(&text, line).filter(|_| is_key || is_word) {
                return Err(fault);
            }
        }
        let bytes = VALUE_BYTES + text.len();
        let value = if is_plain && matches!(text.as_str(), "<<" | "=") {
            let awaiting_key = self.open.last_mut().filter(|open| open.awaits_key());
            let Some(mapping) = awaiting_key else {
                return Err(ParseError::at(
                    line,
                    format!("a bare '{text}' is not a value; quote it"),
                ));
            };
            if text == "<<" {
                mapping.key = Some(YamlKey::Merge(line));
                return Ok(());
            }
            Value::Str(text)
        } else if is_plain {
            scalar::resolve_plain(&text).unwrap_or(Value::Str(text))
        } else if let Some(tag) = tag {
            scalar::resolve_tagged(tag.trim_start_matches(STANDARD_TAGS), &text)
                .map_err(|cause| ParseError::at(line, cause))?
        } else {
            Value::Str(text)
        };
        self.finish(
            YamlNode {
                value,
                bytes,
                depth: 0,
            },
            anchor,
            line,
        )
    }

    fn alias(&mut self, anchor: &str, line: u32) -> Result<(), ParseError> {
        let Some(node) = self.anchors.get(anchor) else {
            let is_open = self
                .open
                .iter()
                .any(|open| open.anchor.as_deref() == Some(anchor));
            let cause = if is_open {
                format!("the alias *{anchor} is inside its own anchor")
            } else {
                format!("found undefined alias *{anchor}; if it is text, quote it")
            };
            return Err(ParseError::at(line, cause));
        };
        self.check_size(node.depth, line)?;
        let node = node.clone();
        self.count_copy(&node, line)?;
        self.finish(node, None, line)
    }

    fn count_copy(&mut self, node: &YamlNode, line: u32) -> Result<(), ParseError> {
        self.alias_bytes += node.bytes;
        if self.alias_bytes > MAX_ALIAS_BYTES {
            let cause = format!("aliases expand to more than the limit of {MAX_ALIAS_BYTES} bytes");
            return Err(ParseError::at(line, cause));
        }
        Ok(())
    }

    fn check_size(&self, added: usize, line: u32) -> Result<(), ParseError> {
        check_document(self.open.len() + added, self.values)
            .map_err(|cause| ParseError::at(line, cause))
    }

    fn start(
        &mut self,
        value: Value,
        tag: Option<String>,
        anchor: Option<String>,
        line: u32,
    ) -> Result<(), ParseError> {
        self.check_size(1, line)?;
        let name = tag
            .as_deref()
            .map(|tag| tag.trim_start_matches(STANDARD_TAGS));
        match (name, &value) {
            (None | Some("!"), _) | (Some("seq"), Value::List(_)) => {}
            (Some("map" | "omap"), Value::Map(_)) => {}
            (Some(tag), _) => {
                let cause = format!("could not determine a constructor for the tag '{tag}'");
                return Err(ParseError::at(line, cause));
            }
        }
        self.open.push(Open {
            node: YamlNode {
                value,
                bytes: VALUE_BYTES,
                depth: 1,
            },
            anchor,
            line,
            key: None,
            merged: Vec::new(),
        });
        Ok(())
    }

    fn end(&mut self) -> Result<(), ParseError> {
        let Some(mut open) = self.open.pop() else {
            return Ok(());
        };
        if let Value::Map(own) = &mut open.node.value
            && !open.merged.is_empty()
        {
            // Merged keys come first and own keys win, but two merged mappings may not overlap.
            let mut map = self.new_map();
            for (key, value, line) in open.merged {
                if own.lookup(&key).is_none() {
                    insert_new(&mut map, key, value, line)?;
                }
            }
            map.extend(std::mem::take(own));
            *own = map;
        }
        self.finish(open.node, open.anchor, open.line)
    }

    /// Puts a finished value where it belongs.
    fn finish(
        &mut self,
        node: YamlNode,
        anchor: Option<String>,
        line: u32,
    ) -> Result<(), ParseError> {
        self.values += 1;
        self.check_size(0, line)?;
        if let Some(anchor) = anchor {
            if self.anchors.contains_key(&anchor) {
                return Err(ParseError::at(
                    line,
                    format!("found duplicate anchor &{anchor}"),
                ));
            }
            self.count_copy(&node, line)?;
            self.anchors.insert(anchor, node.clone());
        }
        let Some((parent, above)) = self.open.split_last_mut() else {
            self.document.value = node.value;
            return Ok(());
        };
        parent.node.bytes += node.bytes;
        parent.node.depth = parent.node.depth.max(node.depth + 1);
        match (&mut parent.node.value, parent.key.take()) {
            (Value::List(items), _) => items.push(node.value),
            (Value::Map(map), Some(YamlKey::Ordinary(key, line))) => {
                match above {
                    _ if !self.is_file => {}
                    [] => self.document.lines.note(&[&key], line),
                    [
                        Open {
                            key: Some(YamlKey::Ordinary(outer, _)),
                            ..
                        },
                    ] => self.document.lines.note(&[outer, &key], line),
                    _ => {}
                }
                insert_new(map, key, node.value, line)?;
            }
            (_, Some(YamlKey::Merge(line))) => parent.merge(node.value, line)?,
            _ if node.depth > 0 => {
                let cause = "found unacceptable key: a list or mapping, such as a stray {{ }}";
                return Err(ParseError::at(line, cause));
            }
            _ => parent.key = Some(YamlKey::Ordinary(node.value, line)),
        }
        Ok(())
    }
}

impl Open {
    fn awaits_key(&self) -> bool {
        self.key.is_none() && matches!(self.node.value, Value::Map(_))
    }

    fn merge(&mut self, value: Value, line: u32) -> Result<(), ParseError> {
        let sources = match value {
            Value::List(sources) => sources,
            source => vec![source],
        };
        for source in sources.into_iter().rev() {
            let Value::Map(map) = source else {
                return Err(ParseError::at(
                    line,
                    "expected a mapping or list of mappings for merging",
                ));
            };
            self.merged
                .extend(map.into_iter().map(|(key, value)| (key, value, line)));
        }
        Ok(())
    }
}

fn insert_new(map: &mut Map, key: Value, value: Value, line: u32) -> Result<(), ParseError> {
    map.insert_new(key, value)
        .map_err(|key| ParseError::at(line, format!("found conflicting ID '{key}'")))
}
