//! Base64 as Python's `base64` module reads and writes it.

use anyhow::{Context, Result};
use base64::Engine;
use base64::prelude::BASE64_STANDARD;

use super::Value;

pub fn base64_encode(bytes: &[u8]) -> String {
    BASE64_STANDARD.encode(bytes)
}

/// In lines of 76 characters, each ended.
pub fn base64_lines(bytes: &[u8]) -> String {
    bytes
        .chunks(57)
        .map(|chunk| base64_encode(chunk) + "\n")
        .collect()
}

/// Skips whatever is not a base64 digit.
pub fn base64_bytes(encoded: &[u8]) -> Result<Vec<u8>> {
    let is_digit = |byte: &u8| byte.is_ascii_alphanumeric() || b"+/=".contains(byte);
    let digits: Vec<u8> = encoded.iter().copied().filter(is_digit).collect();
    BASE64_STANDARD.decode(digits).context("invalid base64")
}

/// Text where the result is UTF-8, and bytes where it is not.
pub fn base64_decode(encoded: &[u8]) -> Result<Value> {
    let text = String::from_utf8(base64_bytes(encoded)?);
    Ok(text.map_or_else(|error| Value::Bytes(error.into_bytes()), Value::Str))
}
