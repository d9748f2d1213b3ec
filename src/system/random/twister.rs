//! The Mersenne Twister MT19937, seeded as Python seeds it. Not for secrets.

use anyhow::{Result, bail};

use crate::data::Value;
use crate::system::checksum::Algorithm;

const WORDS: usize = 624;

pub struct Twister {
    state: [u32; WORDS],
    next: usize,
}

impl Twister {
    pub fn seeded(seed: &Value) -> Result<Self> {
        let big_endian = match (seed, seed.as_int()) {
            (_, Some(number)) => number.unsigned_abs().to_be_bytes().to_vec(),
            (Value::Str(text), _) => [
                text.as_bytes(),
                &Algorithm::Sha512.of_bytes(text.as_bytes()).digest,
            ]
            .concat(),
            _ => bail!(
                "a seed is a whole number or a text, not a {}",
                seed.type_name()
            ),
        };
        let word = |bytes: &[u8]| {
            bytes
                .iter()
                .fold(0, |word, byte| word << 8 | u32::from(*byte))
        };
        let mut key = Vec::from_iter(big_endian.rchunks(4).map(word));
        while key.len() > 1 && key.last() == Some(&0) {
            key.pop();
        }

        let spread = |word: u32, factor: u32| (word ^ (word >> 30)).wrapping_mul(factor);
        let mut state = [19_650_218; WORDS];
        for at in 1..WORDS {
            state[at] = spread(state[at - 1], 1_812_433_253).wrapping_add(at as u32);
        }
        let keyed = (0..)
            .zip(&key)
            .cycle()
            .take(key.len().max(WORDS))
            .map(|(index, word)| Some(word.wrapping_add(index)));
        for (at, addend) in (1..WORDS).cycle().zip(keyed.chain([None; WORDS - 1])) {
            state[at] = match addend {
                Some(addend) => (state[at] ^ spread(state[at - 1], 1_664_525)).wrapping_add(addend),
                None => (state[at] ^ spread(state[at - 1], 1_566_083_941)).wrapping_sub(at as u32),
            };
            state[0] = if at == WORDS - 1 { state[at] } else { state[0] };
        }
        state[0] = 0x8000_0000;
        Ok(Self { state, next: 0 })
    }

    fn word(&mut self) -> u32 {
        let at = self.next;
        self.next = (at + 1) % WORDS;
        let joined = self.state[at] & 0x8000_0000 | self.state[self.next] & 0x7fff_ffff;
        let mut word =
            self.state[(at + 397) % WORDS] ^ (joined >> 1) ^ ((joined & 1) * 0x9908_b0df);
        self.state[at] = word;
        word ^= word >> 11;
        word ^= (word << 7) & 0x9d2c_5680;
        word ^= (word << 15) & 0xefc6_0000;
        word ^ (word >> 18)
    }

    /// `bound` is not 0.
    pub fn below(&mut self, bound: u64) -> u64 {
        let bits = bound.ilog2() + 1;
        loop {
            let low = u64::from(self.word());
            let drawn = match bits {
                ..=32 => low >> (32 - bits),
                _ => low | u64::from(self.word() >> (64 - bits)) << 32,
            };
            if drawn < bound {
                return drawn;
            }
        }
    }
}
