//! Randomness from the kernel, good enough for passwords.

mod twister;

use std::fs::File;
use std::io::Read;

use anyhow::{Context, Result, ensure};

use self::twister::Twister;
use super::checksum::Algorithm;
use crate::data::Value;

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

/// With a seed it draws what Python's `random` does, so that a tree keeps the values that Salt gave it.
pub struct Dice(Option<Box<Twister>>);

impl Dice {
    pub fn new(seed: Option<&Value>) -> Result<Self> {
        Ok(Self(seed.map(Twister::seeded).transpose()?.map(Box::new)))
    }

    /// As Salt's `sample` and `shuffle` use a seed.
    pub fn for_sampling(seed: Option<&Value>) -> Result<Self> {
        let digest = |seed: &Value| {
            Algorithm::Sha512
                .of_bytes(seed.to_string().as_bytes())
                .hex()
                .into()
        };
        Self::new(seed.map(digest).as_ref())
    }

    pub fn is_seeded(&self) -> bool {
        self.0.is_some()
    }

    pub fn below(&mut self, bound: u64) -> Result<u64> {
        ensure!(bound > 0, "the range is empty");
        self.0
            .as_mut()
            .map_or_else(|| below(bound), |twister| Ok(twister.below(bound)))
    }

    /// `size` of the items, in random order.
    pub fn sample<T: Clone>(&mut self, mut items: Vec<T>, size: usize) -> Result<Vec<T>> {
        ensure!(size <= items.len(), "Sample larger than population");
        // Python draws few from many in another way, and so gives other items.
        let table = if size > 5 {
            4_usize.pow((size * 3 - 1).ilog(4) + 1)
        } else {
            0
        };
        let is_few = items.len() > 21 + table;
        let (mut taken, mut sample) = (std::collections::HashSet::new(), Vec::new());
        while sample.len() < size {
            let at = usize::try_from(self.below(items.len() as u64)?)?;
            if !is_few {
                sample.push(items.swap_remove(at));
            } else if taken.insert(at) {
                sample.push(items[at].clone());
            }
        }
        Ok(sample)
    }
}
