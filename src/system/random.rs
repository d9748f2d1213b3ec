//! Randomness from the kernel, good enough for passwords.

use std::fs::File;
use std::io::Read;

use anyhow::{Context, Result};

pub fn bytes(count: usize) -> Result<Vec<u8>> {
    let mut bytes = vec![0; count];
    let read = File::open("/dev/urandom").and_then(|mut source| source.read_exact(&mut bytes));
    read.context("cannot read /dev/urandom")?;
    Ok(bytes)
}

/// A number from 0 up to, but not including, `bound`.
pub fn below(bound: u64) -> Result<u64> {
    let wide = bytes(16)?
        .into_iter()
        .fold(0, |wide, byte| wide << 8 | u128::from(byte));
    Ok(wide.checked_rem(bound.into()).unwrap_or(0) as u64)
}
