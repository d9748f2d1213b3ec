//! Property lists, by the `plistlib` of the machine's Python: they are too rare for a parser of ours.

use anyhow::{Result, ensure};

use crate::data::{Map, Value, json};
use crate::map;
use crate::system::Purpose;
use crate::system::process::Program;

const DATA: &str = "__plist_data__";

/// Takes `[file, options]` and prints the data, or takes `[data, options]` and prints the file.
/// What JSON lacks travels as a mapping of one key, so that a merge keeps it.
const CONVERTER: &str = r#"
import datetime, json, plistlib, sys
KINDS = {
    "__plist_data__": (bytes, bytes.hex, bytes.fromhex),
    "__plist_date__": (datetime.datetime, str, datetime.datetime.fromisoformat),
    "__plist_uid__": (plistlib.UID, lambda uid: uid.data, plistlib.UID),
}
tag = lambda it: next({key: kind[1](it)} for key, kind in KINDS.items() if isinstance(it, kind[0]))
untag = lambda it: next((KINDS[key][2](it[key]) for key in it if key in KINDS), it)
try:
    given, options = json.load(sys.stdin, object_hook=untag)
    if "fmt" in options:
        options["fmt"] = plistlib.PlistFormat[options["fmt"]]
    print(json.dumps(getattr(plistlib, sys.argv[1])(given, **options), default=tag))
except Exception as error:
    sys.exit(f"{type(error).__name__}: {error}")
"#;

pub fn parse(bytes: Vec<u8>, options: &Map) -> Result<Value> {
    convert("loads", &Value::Bytes(bytes), options)
}

pub fn write(data: &Value, options: &Map) -> Result<Vec<u8>> {
    match convert("dumps", data, options)? {
        Value::Bytes(bytes) => Ok(bytes),
        _ => anyhow::bail!("python3 made no property list"),
    }
}

fn convert(verb: &str, given: &Value, options: &Map) -> Result<Value> {
    let request = Value::List(vec![swap_bytes(given), options.clone().into()]);
    let python = Program::new("python3").args(["-I", "-B", "-Xutf8", "-c", CONVERTER, verb]);
    let finished = python
        .stdin(json::dump(&request, Default::default()))
        .run(Purpose::Look)?;
    ensure!(
        finished.retcode == 0,
        "The plist serializer failed: {}",
        finished.stderr.trim()
    );
    Ok(swap_bytes(&json::parse(&finished.stdout)?))
}

/// Bytes become their tagged form, and the other way round.
fn swap_bytes(value: &Value) -> Value {
    let tagged = value
        .get(DATA)
        .and_then(|digits| hex::decode(digits.as_str()?).ok());
    match (value, tagged) {
        (_, Some(bytes)) => Value::Bytes(bytes),
        (Value::Bytes(bytes), _) => map! { DATA => hex::encode(bytes) }.into(),
        (Value::List(items), _) => items.iter().map(swap_bytes).collect(),
        (Value::Map(map), _) => {
            Map::from_iter(map.iter().map(|(key, it)| (key, swap_bytes(it)))).into()
        }
        (scalar, _) => scalar.clone(),
    }
}
