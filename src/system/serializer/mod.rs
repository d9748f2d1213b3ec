//! Salt's serializers, with their options.

mod flat;
pub mod plist;

use anyhow::{Context, Result, bail};

use self::flat::KeyValueOptions;
use crate::arguments;
use crate::data::arguments::{Arguments, Params};
use crate::data::{Map, ParseError, Value, json, yaml};

#[derive(Clone, Copy)]
pub enum Serializer {
    Yaml,
    Json,
    Python,
    ConfigParser,
    KeyValue,
    Plist,
}

impl Serializer {
    pub fn named(name: &str) -> Result<Self> {
        match name {
            "yaml" => Ok(Self::Yaml),
            "json" => Ok(Self::Json),
            "python" => Ok(Self::Python),
            "configparser" => Ok(Self::ConfigParser),
            "keyvalue" => Ok(Self::KeyValue),
            "plist" => Ok(Self::Plist),
            other => bail!(
                "The {other} serializer is not supported; yaml, json, python, configparser, keyvalue and plist are"
            ),
        }
    }

    pub fn parse(self, text: &str) -> Result<Value, ParseError> {
        match self {
            Self::Yaml => yaml::parse(text),
            Self::Json => json::parse(text),
            Self::Python => Err(ParseError {
                line: None,
                cause: "the python serializer cannot read".to_owned(),
            }),
            Self::ConfigParser => Ok(flat::resolved(&flat::parse_sections(text)?, &Map::new())),
            Self::Plist => plist::parse(text.into(), &Map::new()).map_err(|error| ParseError {
                line: None,
                cause: format!("{error:#}"),
            }),
            Self::KeyValue => KeyValueOptions {
                separator: "=".to_owned(),
                line_ending: String::new(),
                quoting: None,
            }
            .parse(text),
        }
    }

    pub fn parse_with(self, text: &str, options: &Map) -> Result<Value> {
        match (self, options.keys().next()) {
            (Self::KeyValue, _) => {
                Ok(<KeyValueOptions as Arguments>::parse(&options.clone().into())?.parse(text)?)
            }
            // What is read here is written back, so `%(name)s` stays unless `defaults` asks otherwise.
            (Self::ConfigParser, None) => Ok(flat::parse_sections(text)?),
            (Self::ConfigParser, _) if options.len() == 1 && options.contains("defaults") => Ok(
                flat::resolved(&flat::parse_sections(text)?, &defaults(options)?),
            ),
            (_, None) => Ok(self.parse(text)?),
            // Salt's others take only Python objects, such as `parse_int`.
            (_, Some(other)) => bail!("The deserializer option '{other}' is not supported"),
        }
    }

    /// With no last newline.
    pub fn write(self, data: &Value, options: &Map) -> Result<String> {
        let known = match self {
            Self::Yaml => {
                "default_flow_style, indent, width, allow_unicode, sort_keys, explicit_start"
            }
            Self::Json => "indent, sort_keys, ensure_ascii, separators",
            Self::KeyValue => "separator, line_ending, quoting",
            Self::ConfigParser => "defaults",
            Self::Plist => "fmt, sort_keys, skipkeys",
            Self::Python => "none",
        };
        let is_known = |name: &Value| known.split(", ").any(|known| name.as_str() == Some(known));
        if let Some(other) = options.keys().find(|name| !is_known(name)) {
            bail!("The serializer option '{other}' is not supported; {known} are");
        }
        let (given, options) = (options, Params::from(options.clone()));
        match self {
            Self::Yaml => write_yaml(data, YamlOptions::parse(&options)?),
            Self::Json => write_json(data, JsonOptions::parse(&options)?),
            Self::Python => crate::data::wrap::pretty(&sortable(data)),
            Self::ConfigParser => flat::write_sections(data, defaults(given)?),
            Self::Plist => {
                String::from_utf8(plist::write(data, given)?).context("A binary plist is no text")
            }
            Self::KeyValue => <KeyValueOptions as Arguments>::parse(&options)?.write(data),
        }
    }
}

fn defaults(options: &Map) -> Result<Map> {
    let given = options.get("defaults").map(|it| it.as_map().cloned());
    given
        .unwrap_or(Some(Map::new()))
        .context("'defaults' must be a mapping")
}

/// This serializer sorts even the mappings of an SLS, which Salt's other YAML writers leave in order.
fn sortable(value: &Value) -> Value {
    match value {
        Value::Map(map) => Value::Map(
            map.iter()
                .map(|(key, item)| (key, sortable(item)))
                .collect(),
        ),
        Value::List(items) => items.iter().map(sortable).collect(),
        scalar => scalar.clone(),
    }
}

arguments! {
    struct YamlOptions {
        default_flow_style: Option<Value>,
        indent: Option<i64>,
        width: Option<i64>,
        allow_unicode: bool = false,
        sort_keys: bool = true,
        explicit_start: bool = false,
    }
}

arguments! {
    struct JsonOptions {
        indent: Option<i64>,
        sort_keys: bool = false,
        ensure_ascii: bool = false,
        separators: Vec<String> = [],
    }
}

fn write_yaml(data: &Value, options: YamlOptions) -> Result<String> {
    let defaults = yaml::YamlLayout::default();
    let number = |given: Option<i64>, default| given.map_or(Ok(default), i32::try_from);
    let layout = yaml::YamlLayout {
        flow: yaml::Flow::from_option(&options.default_flow_style.unwrap_or_default()),
        sort_keys: options.sort_keys,
        allow_unicode: options.allow_unicode,
        indent: number(options.indent, defaults.indent)?,
        width: number(options.width, defaults.width)?,
    };
    let text = yaml::dump(&sortable(data), layout)?;
    let start = if options.explicit_start { "---\n" } else { "" };
    let body = text
        .strip_suffix("\n...\n")
        .or(text.strip_suffix('\n'))
        .unwrap_or(&text);
    Ok(format!("{start}{body}"))
}

fn write_json(data: &Value, options: JsonOptions) -> Result<String> {
    let indent = options.indent;
    let separators = options.separators;
    let layout = json::JsonLayout {
        indent: indent.map(|indent| usize::try_from(indent).unwrap_or(0)),
        sort_keys: options.sort_keys,
        ensure_ascii: options.ensure_ascii,
        separators: match &separators[..] {
            [] => None,
            [comma, colon] if comma.len().max(colon.len()) < 16 => Some((comma, colon)),
            _ => bail!("'separators' must be a list of two short texts"),
        },
    };
    json::dump_within_limit(data, layout)
}
