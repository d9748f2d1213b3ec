//! Reading a file's bytes as text, however an editor saved them.

use std::borrow::Cow;

use super::ParseError;
use super::limits::MAX_TEXT_BYTES;

/// UTF-8 with or without a byte order mark, or UTF-16 with one. Line ends stay as they are.
pub fn decode(bytes: &[u8]) -> Result<Cow<'_, str>, ParseError> {
    if bytes.len() > MAX_TEXT_BYTES {
        let cause = format!("the file is larger than the limit of {MAX_TEXT_BYTES} bytes");
        return Err(ParseError { line: None, cause });
    }
    match bytes {
        [0xff, 0xfe, rest @ ..] => utf16(rest, u16::from_le_bytes).map(Cow::Owned),
        [0xfe, 0xff, rest @ ..] => utf16(rest, u16::from_be_bytes).map(Cow::Owned),
        [0xef, 0xbb, 0xbf, rest @ ..] => utf8(rest).map(Cow::Borrowed),
        _ => utf8(bytes).map(Cow::Borrowed),
    }
}

fn utf8(bytes: &[u8]) -> Result<&str, ParseError> {
    std::str::from_utf8(bytes).map_err(|error| {
        let (valid, rest) = bytes.split_at(error.valid_up_to());
        let line = valid.iter().filter(|&&byte| byte == b'\n').count() + 1;
        let byte = rest.first().copied().unwrap_or_default();
        let guess = if bytes.contains(&0) {
            "UTF-16"
        } else {
            "Latin-1"
        };
        let cause = format!(
            "byte 0x{byte:02x} is not UTF-8; the file may be {guess}, so save it again as UTF-8"
        );
        ParseError::at(line, cause)
    })
}

fn utf16(bytes: &[u8], unit: fn([u8; 2]) -> u16) -> Result<String, ParseError> {
    let (pairs, odd_byte) = bytes.as_chunks();
    let text: Result<String, _> = char::decode_utf16(pairs.iter().copied().map(unit)).collect();
    text.ok().filter(|_| odd_byte.is_empty()).ok_or(ParseError {
        line: None,
        cause: "the file is damaged UTF-16; save it again as UTF-8".to_owned(),
    })
}

/// Turns CRLF and a lone CR into LF.
pub fn unix_newlines(text: &str) -> Cow<'_, str> {
    if text.contains('\r') {
        Cow::Owned(text.replace("\r\n", "\n").replace('\r', "\n"))
    } else {
        Cow::Borrowed(text)
    }
}

/// Salt's guess at whether the first bytes of a file are not text.
pub fn looks_binary(bytes: &[u8]) -> bool {
    let is_utf8 =
        std::str::from_utf8(bytes).map_or_else(|error| error.error_len().is_none(), |_| true);
    let is_text = |byte: u8| match byte {
        b' '..=b'~' | b'\n' | b'\r' | b'\t' | 0x0c | 0x08 => true,
        0x80..=0xfe => is_utf8,
        _ => false,
    };
    let others = bytes.iter().filter(|&&byte| !is_text(byte)).count();
    bytes.contains(&0) || others * 10 > bytes.len() * 3
}

/// Text that a qube had a hand in, made safe for dom0's terminal and logs.
pub fn printable(untrusted: &str) -> String {
    untrusted.replace(|c| !matches!(c, ' '..='~' | '\n'), "_")
}
