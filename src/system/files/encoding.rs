//! Reading a file as text, and writing it back byte for byte.

use std::borrow::Cow;

use anyhow::{Result, bail};

use crate::arguments;
use crate::data::Value;
use crate::data::arguments::FromValue;

/// A byte that is not UTF-8 travels as this private character plus its value, so that a file can
/// be edited as text and still be written back byte for byte.
const RAW_BYTE_BASE: u32 = 0x10_FF00;

/// With the bytes that were not UTF-8 shown as Latin-1, as Salt shows them.
pub fn displayable(text: &str) -> String {
    text.chars()
        .map(|letter| raw_byte(letter).map_or(letter, char::from))
        .collect()
}

fn raw_byte(letter: char) -> Option<u8> {
    let byte = u8::try_from(u32::from(letter).checked_sub(RAW_BYTE_BASE)?).ok()?;
    (!byte.is_ascii()).then_some(byte)
}

pub(super) fn decode_keeping_bytes(bytes: &[u8]) -> Cow<'_, str> {
    // Every one of the private characters starts with this byte.
    if let Ok(text) = std::str::from_utf8(bytes)
        && !bytes.contains(&0xF4)
    {
        return text.into();
    }
    let disguise = |byte: &u8| char::from_u32(RAW_BYTE_BASE + u32::from(*byte));
    let mut text = String::with_capacity(bytes.len());
    for chunk in bytes.utf8_chunks() {
        for letter in chunk.valid().chars() {
            match raw_byte(letter) {
                Some(_) => text.extend(letter.to_string().as_bytes().iter().filter_map(disguise)),
                None => text.push(letter),
            }
        }
        text.extend(chunk.invalid().iter().filter_map(disguise));
    }
    text.into()
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
enum Charset {
    #[default]
    Utf8,
    Ascii,
    Latin1,
    Utf16 {
        is_big_endian: bool,
    },
    Utf32 {
        is_big_endian: bool,
    },
}

/// From `encoding` and `encoding_errors`.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct TextEncoding {
    charset: Charset,
    has_byte_order_mark: bool,
    /// What stands for a character that the charset lacks. With none, that is an error.
    substitute: Option<&'static str>,
}

arguments! {
    #[derive(Clone, Copy, Debug, Default)]
    pub struct EncodingArguments {
        encoding: Option<TextEncoding>,
        encoding_errors: Option<Substitute>,
    }
}

impl EncodingArguments {
    pub fn chosen(self) -> TextEncoding {
        let substitute = self.encoding_errors.and_then(|substitute| substitute.0);
        self.encoding
            .map_or_else(TextEncoding::default, |encoding| TextEncoding {
                substitute,
                ..encoding
            })
    }
}

impl FromValue for TextEncoding {
    const TYPE_NAME: &'static str = "encoding";

    fn from_value(name: &str, value: &Value) -> Result<Self> {
        let name = String::from_value(name, value)?;
        let utf32 = |is_big_endian| Charset::Utf32 { is_big_endian };
        let utf16 = |is_big_endian| Charset::Utf16 { is_big_endian };
        let (charset, has_byte_order_mark) = match name
            .to_lowercase()
            .replace(['-', '_'], "")
            .as_str()
        {
            "utf8" => (Charset::Utf8, false),
            "utf8sig" => (Charset::Utf8, true),
            "ascii" | "usascii" => (Charset::Ascii, false),
            "latin1" | "iso88591" => (Charset::Latin1, false),
            "utf16" => (utf16(false), true),
            "utf16le" => (utf16(false), false),
            "utf16be" => (utf16(true), false),
            "utf32" => (utf32(false), true),
            "utf32le" => (utf32(false), false),
            "utf32be" => (utf32(true), false),
            _ => bail!(
                "The encoding '{name}' is not supported; utf-8, utf-16, utf-32, latin-1 and ascii are"
            ),
        };
        Ok(Self {
            charset,
            has_byte_order_mark,
            substitute: None,
        })
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Substitute(Option<&'static str>);

impl FromValue for Substitute {
    const TYPE_NAME: &'static str = "strict, ignore or replace";

    fn from_value(name: &str, value: &Value) -> Result<Self> {
        Ok(Self(match value.as_str() {
            Some("strict") => None,
            Some("ignore") => Some(""),
            Some("replace") => Some("?"),
            _ => bail!("{name} '{value}' is not supported; strict, ignore and replace are"),
        }))
    }
}

impl TextEncoding {
    pub fn is_default(self) -> bool {
        self == Self::default()
    }

    /// For text that does not start a file.
    #[must_use]
    pub fn unmarked(self) -> Self {
        Self {
            has_byte_order_mark: false,
            ..self
        }
    }

    /// The text, and the encoding that writes it back as it was. A byte order mark is not text.
    pub fn decode(self, bytes: &[u8]) -> Result<(String, Self)> {
        let mut charset = self.charset;
        let mut text = match &mut charset {
            Charset::Utf8 | Charset::Ascii => decode_keeping_bytes(bytes).into_owned(),
            Charset::Latin1 => bytes.iter().copied().map(char::from).collect(),
            Charset::Utf32 { is_big_endian } => {
                *is_big_endian |= bytes.starts_with(&[0, 0, 0xFE, 0xFF]);
                let unit = if *is_big_endian {
                    u32::from_be_bytes
                } else {
                    u32::from_le_bytes
                };
                let (units, odd) = bytes.as_chunks();
                match units
                    .iter()
                    .copied()
                    .map(unit)
                    .map(char::from_u32)
                    .collect()
                {
                    Some(text) if odd.is_empty() => text,
                    _ => bail!("the file is not UTF-32"),
                }
            }
            Charset::Utf16 { is_big_endian } => {
                *is_big_endian |= bytes.starts_with(&[0xFE, 0xFF]);
                let unit = if *is_big_endian {
                    u16::from_be_bytes
                } else {
                    u16::from_le_bytes
                };
                let (pairs, odd) = bytes.as_chunks();
                match char::decode_utf16(pairs.iter().copied().map(unit)).collect() {
                    Ok(text) if odd.is_empty() => text,
                    _ => bail!("the file is not UTF-16"),
                }
            }
        };
        let is_marked = text.starts_with('\u{FEFF}');
        if is_marked {
            text.remove(0);
        }
        let has_byte_order_mark = is_marked || (bytes.is_empty() && self.has_byte_order_mark);
        Ok((
            text,
            Self {
                charset,
                has_byte_order_mark,
                ..self
            },
        ))
    }

    pub fn encode(self, text: String) -> Result<Vec<u8>> {
        if self.is_default() && text.is_ascii() {
            return Ok(text.into_bytes());
        }
        let mut bytes = Vec::with_capacity(text.len());
        for letter in self
            .has_byte_order_mark
            .then_some('\u{FEFF}')
            .into_iter()
            .chain(text.chars())
        {
            match (self.charset, raw_byte(letter), u8::try_from(letter)) {
                (
                    Charset::Utf32 {
                        is_big_endian: true,
                    },
                    ..,
                ) => bytes.extend(u32::from(letter).to_be_bytes()),
                (Charset::Utf32 { .. }, ..) => bytes.extend(u32::from(letter).to_le_bytes()),
                (Charset::Utf16 { is_big_endian }, ..) => {
                    let pair = if is_big_endian {
                        u16::to_be_bytes
                    } else {
                        u16::to_le_bytes
                    };
                    bytes.extend(
                        letter
                            .encode_utf16(&mut [0; 2])
                            .iter()
                            .copied()
                            .flat_map(pair),
                    );
                }
                (_, Some(byte), _)
                | (Charset::Latin1, _, Ok(byte))
                | (Charset::Ascii, _, Ok(byte @ ..0x80)) => bytes.push(byte),
                (Charset::Utf8, ..) => bytes.extend(letter.encode_utf8(&mut [0; 4]).bytes()),
                _ => match self.substitute {
                    Some(substitute) => bytes.extend(substitute.bytes()),
                    None => bail!("The file's encoding has no '{letter}'"),
                },
            }
        }
        Ok(bytes)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn utf_32_keeps_its_mark_and_byte_order() {
        let bytes = b"\0\0\xFE\xFF\0\0\0a";
        let named = TextEncoding::from_value("encoding", &"utf-32".into()).unwrap();
        let (text, encoding) = named.decode(bytes).unwrap();
        assert_eq!(
            (&*text, &*encoding.encode(text.clone()).unwrap()),
            ("a", &bytes[..])
        );
    }

    #[test]
    fn any_bytes_are_written_back_as_they_were_read() {
        let samples: [&[u8]; 4] = [
            b"caf\xE9\r\n",
            b"\xEF\xBB\xBFmarked",
            "\u{10FFE9} is private".as_bytes(),
            b"cut \xE2\x82",
        ];
        for bytes in samples {
            let (text, encoding) = TextEncoding::default().decode(bytes).unwrap();
            assert_eq!(encoding.encode(text).unwrap(), bytes);
        }
    }
}
