//! Parsers for qubesd's replies. They do no I/O, and accept any bytes without panicking.

use std::fmt;

use indexmap::IndexMap;

use crate::data::SafeText;

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct Malformed(pub &'static str);

#[derive(Debug, PartialEq, Eq)]
pub enum QubesdReply {
    Data(String),
    Exception { kind: String, message: String },
    Nothing,
}

#[derive(Debug, PartialEq, Eq)]
pub struct QubesdEvent<'a> {
    pub subject: &'a [u8],
    pub name: &'a [u8],
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Qube {
    pub name: String,
    /// `AppVM`, `TemplateVM`, `StandaloneVM`, `DispVM`, `AdminVM` or `RemoteVM`.
    pub class: String,
    pub state: Power,
    /// Listed from R4.3 on.
    pub uuid: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Power {
    Halted,
    /// Up, but without qrexec.
    Transient,
    Running,
    Paused,
    Suspended,
    Halting,
    Dying,
    Crashed,
    /// qubesd's `NA`, or a state that a later release added.
    Unknown,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Property {
    /// The value follows a default: the template's, a global one or the class's.
    pub is_default: bool,
    pub kind: PropertyType,
    /// Empty for "no qube" and "no value". Booleans are `True` and `False`.
    pub value: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum PropertyType {
    Str,
    Int,
    Bool,
    Qube,
    Label,
}

impl Power {
    fn named(name: &str) -> Self {
        match name {
            "Halted" => Self::Halted,
            "Transient" => Self::Transient,
            "Running" => Self::Running,
            "Paused" => Self::Paused,
            "Suspended" => Self::Suspended,
            "Halting" => Self::Halting,
            "Dying" => Self::Dying,
            "Crashed" => Self::Crashed,
            _ => Self::Unknown,
        }
    }
}

impl fmt::Display for Power {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Debug::fmt(self, f)
    }
}

/// `0\0DATA`, `2\0TYPE\0TRACEBACK\0MESSAGE\0` or no bytes at all.
pub fn envelope(bytes: &[u8]) -> Result<QubesdReply, Malformed> {
    match bytes {
        [] => Ok(QubesdReply::Nothing),
        [b'0', 0, data @ ..] => match str::from_utf8(data) {
            Ok(data) => Ok(QubesdReply::Data(data.to_owned())),
            Err(_) => Err(Malformed("it is not UTF-8")),
        },
        [b'2', 0, fields @ ..] => {
            let mut fields = fields.split(|&byte| byte == 0).map(printable_line);
            match (fields.next(), fields.nth(1)) {
                (Some(kind), Some(message)) if !kind.is_empty() => {
                    Ok(QubesdReply::Exception { kind, message })
                }
                _ => Err(Malformed("an exception is cut short")),
            }
        }
        _ => Err(Malformed("it is neither data nor an exception")),
    }
}

/// An exception can quote what a qube said, and ends up on a terminal.
fn printable_line(bytes: &[u8]) -> String {
    let lines = SafeText::clean_lines(bytes);
    without_python_objects(&Vec::from_iter(lines.iter().map(SafeText::as_str)).join(" "))
}

/// qubesd may quote a qube as a kilobyte of `<AppVM at 0x7f56 name='work' qid=7 ...>`: keep `'work'`.
fn without_python_objects(message: &str) -> String {
    let shortened = || {
        let (before, after) = message.split_once(" at 0x")?;
        let (before, _class) = before.rsplit_once('<')?;
        let (name, after) = after.split_once(" name='")?.1.split_once('\'')?;
        Some(format!("{before}'{name}'{}", after.rsplit_once('>')?.1))
    };
    shortened().unwrap_or_else(|| message.to_owned())
}

/// The first event of a stream and its length, once it is whole: `1\0SUBJECT\0NAME\0`, any number
/// of `KEY\0VALUE\0`, and `\0`.
pub fn event(bytes: &[u8]) -> Result<Option<(QubesdEvent<'_>, usize)>, Malformed> {
    if !b"1\0".starts_with(&bytes[..bytes.len().min(2)]) {
        return Err(Malformed("it is not an event"));
    }
    let mut length = 0;
    let mut field = || {
        let rest = &bytes[length..];
        let end = rest.iter().position(|&byte| byte == 0)?;
        length += end + 1;
        Some(&rest[..end])
    };
    let mut whole = || {
        let (_kind, subject, name) = (field()?, field()?, field()?);
        while !field()?.is_empty() {
            field()?;
        }
        Some(QubesdEvent { subject, name })
    };
    Ok(whole().map(|event| (event, length)))
}

/// The items of a list. Only `\n` ends one: a carriage return is part of a value.
pub fn lines(data: &str) -> impl Iterator<Item = &str> {
    data.split('\n').filter(|line| !line.is_empty())
}

/// The value of `key` among words of the form `key=value`.
pub fn field<'a>(words: &'a str, key: &str) -> Option<&'a str> {
    words
        .split([' ', '\n'])
        .find_map(|word| word.strip_prefix(key)?.strip_prefix('='))
}

/// `admin.vm.List`: a line `NAME class=C state=S [uuid=U]` for each qube.
pub fn qubes(data: &str) -> Result<Vec<Qube>, Malformed> {
    let qube = |line: &str| {
        let (name, words) = line.split_once(' ')?;
        super::is_qube_name(name).then_some(())?;
        Some(Qube {
            name: name.to_owned(),
            class: field(words, "class")?.to_owned(),
            state: Power::named(field(words, "state")?),
            uuid: field(words, "uuid").map(str::to_owned),
        })
    };
    lines(data)
        .map(|line| qube(line).ok_or(Malformed("a qube lacks its name, class or state")))
        .collect()
}

/// `admin.vm.CurrentState`.
pub fn power(data: &str) -> Result<Power, Malformed> {
    field(data, "power_state")
        .map(Power::named)
        .ok_or(Malformed("it has no power state"))
}

/// `property.Get`: `default=B type=T VALUE`, with nothing escaped.
pub fn property(data: &str) -> Result<Property, Malformed> {
    let mut parts = data.splitn(3, ' ');
    let is_default = match parts.next() {
        Some("default=True") => true,
        Some("default=False") => false,
        _ => return Err(Malformed("a property does not say whether it is a default")),
    };
    let kind = match parts.next().and_then(|word| word.strip_prefix("type=")) {
        Some("int") => PropertyType::Int,
        Some("bool") => PropertyType::Bool,
        Some("vm") => PropertyType::Qube,
        Some("label") => PropertyType::Label,
        Some(_) => PropertyType::Str,
        None => return Err(Malformed("a property has no type")),
    };
    let value = parts.next().unwrap_or_default().to_owned();
    Ok(Property {
        is_default,
        kind,
        value,
    })
}

/// `property.GetAll`: a line `NAME default=B type=T VALUE` for each, with `\` and newline escaped.
pub fn properties(data: &str) -> Result<IndexMap<String, Property>, Malformed> {
    let entry = |line: &str| {
        let (name, rest) = line
            .split_once(' ')
            .ok_or(Malformed("a property has only a name"))?;
        let mut property = property(rest)?;
        if property.value.contains('\\') {
            let pieces: Vec<_> = property
                .value
                .split("\\\\")
                .map(|piece| piece.replace("\\n", "\n"))
                .collect();
            property.value = pieces.join("\\");
        }
        Ok((name.to_owned(), property))
    };
    lines(data).map(entry).collect()
}

/// Runs every parser on `bytes`. This is the entry point for fuzzing.
pub fn parse_all(bytes: &[u8]) {
    let _ = event(bytes);
    if let Ok(QubesdReply::Data(data)) = envelope(bytes) {
        let _ = (
            qubes(&data),
            power(&data),
            property(&data),
            properties(&data),
        );
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::{Config, RngSeed};

    use super::*;

    #[test]
    fn both_releases_list_qubes() {
        let listed =
            qubes("dom0 class=AdminVM state=Running\nw.1 class=AppVM state=NA uuid=12\n").unwrap();
        assert_eq!((listed[0].state, &listed[0].uuid), (Power::Running, &None));
        assert_eq!(
            (&*listed[1].name, &*listed[1].class, listed[1].state),
            ("w.1", "AppVM", Power::Unknown)
        );
        assert!(qubes("../x class=AppVM state=Halted\n").is_err());
        assert!(qubes("work class=AppVM\n").is_err());
    }

    #[test]
    fn a_dump_of_a_qube_becomes_its_name() {
        let dump = "domains[<AppVM at 0x7f56 name='work' qid=7 netvm=sys-net>] is of type AppVM";
        assert_eq!(
            printable_line(dump.as_bytes()),
            "domains['work'] is of type AppVM"
        );
    }

    #[test]
    fn a_cut_or_foreign_reply_is_malformed() {
        for bytes in [
            &b"0"[..],
            b"1\0\0event\0",
            b"2\0Type\0",
            b"2\0\0\0\0",
            b"0\0\xff",
        ] {
            assert!(envelope(bytes).is_err(), "{bytes:?}");
        }
    }

    proptest! {
        #![proptest_config(Config { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

        #[test]
        fn no_reply_panics(text in "([012]\0)?(default=True| |type=|vm|class=|state=|power_state=|\\\\|n|\n|\0|é){0,16}") {
            parse_all(text.as_bytes());
        }

        #[test]
        fn any_value_survives_escaping(value in "[\\\\n\n\r a=é]{0,12}") {
            let escaped = value.replace('\\', "\\\\").replace('\n', "\\n");
            let all = properties(&format!("a default=False type=str {escaped}\nb default=True type=vm \n")).unwrap();
            prop_assert_eq!(&all["a"], &property(&format!("default=False type=str {value}")).unwrap());
            prop_assert_eq!(&all["a"].value, &value);
            prop_assert_eq!(all.len(), 2);
        }

        #[test]
        fn an_event_is_read_once_it_is_whole(subject in "a?", pairs in prop::collection::vec(("k", "[v1]?"), 0..4)) {
            let pairs: String = pairs.iter().map(|(key, value)| format!("{key}\0{value}\0")).collect();
            let first = format!("1\0{subject}\0domain-shutdown\0{pairs}\0");
            let stream = format!("{first}1\0b\0next\0\0");
            for cut in 0..=stream.len() {
                let whole = QubesdEvent { subject: subject.as_bytes(), name: b"domain-shutdown" };
                let expected = (cut >= first.len()).then_some((whole, first.len()));
                prop_assert_eq!(event(&stream.as_bytes()[..cut]), Ok(expected));
            }
        }

        #[test]
        fn an_exception_is_printable(said in prop::collection::vec(1..=255u8, 0..40)) {
            let reply = envelope(&[b"2\0QubesException\0\0", &said[..], b"\0"].concat());
            let Ok(QubesdReply::Exception { message, .. }) = reply else { panic!("{reply:?}") };
            prop_assert!(message.bytes().filter(u8::is_ascii_graphic).eq(said.into_iter().filter(u8::is_ascii_graphic)));
            prop_assert!(message.bytes().all(|byte| (b' '..=b'~').contains(&byte)));
        }
    }
}
