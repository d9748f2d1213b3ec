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
    let (text, _, is_damaged) = encoding_rs::UTF_8.decode(bytes);
    if is_damaged {
        let before = text
            .split(char::REPLACEMENT_CHARACTER)
            .next()
            .unwrap_or_default();
        let cause =
            "this is not UTF-8; the file may be Latin-1 or UTF-16, so save it again as UTF-8";
        return Err(ParseError::at(before.matches('\n').count() + 1, cause));
    }
    Ok(text)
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

pub fn is_printable_ascii(text: &str) -> bool {
    const EACH: u64 = u64::from_ne_bytes([1; 8]);
    // Every byte of output passes here, so eight go at once. The high bit shows a byte that is
    // above '~' once 1 is added or ' ' is taken away, and one below ' ' by its borrow.
    let is_printable = |word: &[u8; 8]| {
        let word = u64::from_ne_bytes(*word);
        (word.wrapping_add(EACH) | word.wrapping_sub(EACH * 0x20)) & (EACH * 0x80) == 0
    };
    let (words, rest) = text.as_bytes().as_chunks();
    words.iter().all(is_printable) && rest.iter().all(|byte| matches!(byte, b' '..=b'~'))
}

/// Text that a qube had a hand in, made safe for dom0's terminal and logs.
pub fn printable(untrusted: &str) -> String {
    untrusted.replace(|c| !matches!(c, ' '..='~' | '\n'), "_")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_character_is_judged_alike_at_every_place() {
        let wide = ['\u{7ff}', '\u{202e}', '\u{ffff}', char::MAX];
        for odd in ('\0'..='\u{ff}').chain(wide) {
            for (filler, place) in [" ", "~"]
                .into_iter()
                .flat_map(|it| [it; 18].into_iter().zip(0..))
            {
                let text = format!("{}{odd}{}", filler.repeat(place), filler.repeat(17 - place));
                assert_eq!(
                    is_printable_ascii(&text),
                    (' '..='~').contains(&odd),
                    "{text:?}"
                );
            }
        }
    }
}
