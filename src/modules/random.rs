//! `random.*`. Without a seed, the values come from the kernel and will do for passwords.

use anyhow::{Context, Result, bail, ensure};

use crate::data::Value;
use crate::data::arguments::Truthy;
use crate::data::encoding::base64_encode;
use crate::engine::Function;
use crate::render::chance::noting;
use crate::system::accounts;
use crate::system::checksum::Algorithm;
use crate::system::random::{self, Dice};
use crate::{arguments, function};

const LONGEST_TEXT: usize = 1 << 16;

#[rustfmt::skip]
pub const FUNCTIONS: &[Function] = &[
    function!(Anywhere, "random.get_str", "A random text, by default of letters, digits and punctuation.", (length: usize = 20usize, alphabet: Alphabet), |_| {
        Ok(text(length, &alphabet.letters())?.into())
    }),
    function!(Anywhere, "random.rand_int", "A whole number from `start` to `end`, both included.", (start: i64 = 1, end: i64 = 10, seed: Option<Value>), |_| {
        let count = end.checked_sub(start).and_then(|span| u64::try_from(span).ok()).context("the range is empty")? + 1;
        Ok(start.saturating_add_unsigned(noting(Dice::new(seed.as_ref())?).below(count)?).into())
    }),
    function!(Anywhere, "random.seed", "A number below `range` that is always the same for one `hash`, by default the machine's ID.", (range: u64 = 10u64, hash: Option<Value>), |env| {
        Ok(Dice::new(Some(&hash.unwrap_or(env.id().into())))?.below(range)?.into())
    }),
    function!(Anywhere, "random.sample", "Some of a list's items, in random order.", (value: Vec<Value>, size: usize, seed: Option<Value>), |_| {
        Ok(noting(Dice::for_sampling(seed.as_ref())?).sample(value, size)?.into())
    }),
    function!(Anywhere, "random.shuffle", "A list in random order.", (value: Vec<Value>, seed: Option<Value>), |_| {
        let size = value.len();
        Ok(noting(Dice::for_sampling(seed.as_ref())?).sample(value, size)?.into())
    }),
    function!(Anywhere, "random.hash", "A text's digest.", (value: String, algorithm: String = "sha512"), |_| {
        Ok(Algorithm::named(&algorithm)?.of_bytes(value.as_bytes()).hex().into())
    }),
    function!(Anywhere, "random.str_encode", "A text in base64.", (value: String, encoder: String = "base64"), |_| {
        ensure!(encoder == "base64", "'encoder' can only be base64");
        Ok(base64_encode(value.as_bytes()).into())
    }),
    function!(Host, "random.shadow_hash", "A password's hash, for /etc/shadow.", (crypt_salt: Truthy<String>, password: Option<String>, algorithm: String = "sha512"), |_| {
        let scheme = match algorithm.as_str() {
            "md5" => 1,
            "sha256" => 5,
            "sha512" => 6,
            _ => bail!("'algorithm' must be sha512, sha256 or md5, not '{algorithm}'"),
        };
        let password = password.map_or_else(|| random::bytes(20).map(hex::encode), Ok)?;
        Ok(accounts::hash_password(&password, scheme, crypt_salt.0.as_deref())?.0.into())
    }),
];

arguments! {
    struct Alphabet {
        chars: Truthy<String>,
        lowercase: bool = true,
        uppercase: bool = true,
        digits: bool = true,
        punctuation: bool = true,
        whitespace: bool = false,
        printable: bool = false,
    }
}

impl Alphabet {
    fn letters(&self) -> Vec<char> {
        if let Some(given) = self.chars.0.as_ref().filter(|_| !self.printable) {
            return std::collections::BTreeSet::from_iter(given.chars())
                .into_iter()
                .collect();
        }
        let is_wanted = |letter: &char| match letter {
            'a'..='z' => self.lowercase,
            'A'..='Z' => self.uppercase,
            '0'..='9' => self.digits,
            '\t'..='\r' | ' ' => self.whitespace,
            _ => self.punctuation,
        };
        ('\t'..='\r')
            .chain(' '..='~')
            .filter(|letter| self.printable || is_wanted(letter))
            .collect()
    }
}

fn text(length: usize, letters: &[char]) -> Result<String> {
    ensure!(
        !letters.is_empty(),
        "there are no characters to choose from"
    );
    ensure!(
        length <= LONGEST_TEXT,
        "'length' is over the limit of {LONGEST_TEXT}"
    );
    let mut dice = noting(Dice::new(None)?);
    (0..length)
        .map(|_| Ok(letters[usize::try_from(dice.below(letters.len() as u64)?)?]))
        .collect()
}
