//! Package versions: their order, and the conditions that states put on them.

use std::cmp::Ordering;

use anyhow::{Result, bail};

/// Whose rules order two versions.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Scheme {
    Debian,
    /// Also used for pacman, whose order differs only for letters after the last number.
    Rpm,
}

impl Scheme {
    pub fn compare(self, a: &str, b: &str) -> Ordering {
        let (epoch_a, upstream_a, release_a) = split(a);
        let (epoch_b, upstream_b, release_b) = split(b);
        let order = compare_numbers(epoch_a.as_bytes(), epoch_b.as_bytes());
        match self {
            Scheme::Debian => order
                .then_with(|| compare_debian(upstream_a.as_bytes(), upstream_b.as_bytes()))
                .then_with(|| compare_debian(release_a.as_bytes(), release_b.as_bytes())),
            Scheme::Rpm => {
                let order =
                    order.then_with(|| compare_rpm(upstream_a.as_bytes(), upstream_b.as_bytes()));
                // A version without a release stands for all its releases.
                if release_a.is_empty() || release_b.is_empty() {
                    return order;
                }
                order.then_with(|| compare_rpm(release_a.as_bytes(), release_b.as_bytes()))
            }
        }
    }

    pub fn compare_without_epoch(self, a: &str, b: &str) -> Ordering {
        self.compare(without_epoch(a), without_epoch(b))
    }
}

fn without_epoch(version: &str) -> &str {
    version.split_once(':').map_or(version, |(_, rest)| rest)
}

/// `epoch:upstream-release`; a missing part is empty.
fn split(version: &str) -> (&str, &str, &str) {
    let (epoch, rest) = version.split_once(':').unwrap_or(("", version));
    let (upstream, release) = rest.rsplit_once('-').unwrap_or((rest, ""));
    (epoch, upstream, release)
}

/// Splits off the leading bytes that pass `test`.
fn take<'a>(text: &mut &'a [u8], test: impl Fn(&u8) -> bool) -> &'a [u8] {
    let (run, rest) = text.split_at(text.iter().take_while(|byte| test(byte)).count());
    *text = rest;
    run
}

/// Compares runs of digits of any length.
fn compare_numbers(mut a: &[u8], mut b: &[u8]) -> Ordering {
    take(&mut a, |&digit| digit == b'0');
    take(&mut b, |&digit| digit == b'0');
    a.len().cmp(&b.len()).then_with(|| a.cmp(b))
}

/// Debian policy, section 5.6.12.
fn compare_debian(mut a: &[u8], mut b: &[u8]) -> Ordering {
    let weight = |byte: Option<&u8>| match byte {
        Some(b'~') => -1,
        None => 0,
        Some(letter) if letter.is_ascii_alphabetic() => i32::from(*letter),
        Some(other) => i32::from(*other) + 256,
    };
    while !a.is_empty() || !b.is_empty() {
        let text_a = take(&mut a, |byte| !byte.is_ascii_digit());
        let text_b = take(&mut b, |byte| !byte.is_ascii_digit());
        let order = (0..text_a.len().max(text_b.len()))
            .map(|index| weight(text_a.get(index)).cmp(&weight(text_b.get(index))))
            .fold(Ordering::Equal, Ordering::then)
            .then_with(|| {
                compare_numbers(
                    take(&mut a, u8::is_ascii_digit),
                    take(&mut b, u8::is_ascii_digit),
                )
            });
        if order.is_ne() {
            return order;
        }
    }
    Ordering::Equal
}

/// The order of rpm-version(7).
fn compare_rpm(mut a: &[u8], mut b: &[u8]) -> Ordering {
    #[derive(PartialEq, Eq, PartialOrd, Ord, Clone, Copy)]
    enum Segment {
        Tilde,
        End,
        Caret,
        Letters,
        Digits,
    }
    fn next<'a>(text: &mut &'a [u8]) -> (Segment, &'a [u8]) {
        take(text, |byte| {
            !byte.is_ascii_alphanumeric() && !b"~^".contains(byte)
        });
        match *text {
            [] => (Segment::End, &[]),
            [mark @ (b'~' | b'^'), rest @ ..] => {
                *text = rest;
                (
                    if *mark == b'~' {
                        Segment::Tilde
                    } else {
                        Segment::Caret
                    },
                    &[],
                )
            }
            [b'0'..=b'9', ..] => (Segment::Digits, take(text, u8::is_ascii_digit)),
            _ => (Segment::Letters, take(text, u8::is_ascii_alphabetic)),
        }
    }
    loop {
        let ((kind_a, text_a), (kind_b, text_b)) = (next(&mut a), next(&mut b));
        let order = kind_a.cmp(&kind_b).then_with(|| match kind_a {
            Segment::Digits => compare_numbers(text_a, text_b),
            _ => text_a.cmp(text_b),
        });
        if order.is_ne() || kind_a == Segment::End {
            return order;
        }
    }
}

/// A version as a state asks for it: `1.2-1`, `1.2*`, `>= 1.2` or `>=1.2,<2,!=1.5`.
#[derive(Debug, Clone)]
pub struct Requirement {
    conditions: Vec<Condition>,
    /// Unless the state says, an exact version written without an epoch matches any epoch.
    ignore_epoch: Option<bool>,
}

#[derive(Debug, Clone)]
struct Condition {
    /// How the installed version may compare with `version`.
    accepts: &'static [Ordering],
    version: String,
}

const EXACT: &[Ordering] = &[Ordering::Equal];
const AT_LEAST: &[Ordering] = &[Ordering::Equal, Ordering::Greater];
const OTHER: &[Ordering] = &[Ordering::Less, Ordering::Greater];

impl Requirement {
    pub fn parse(text: &str, ignore_epoch: Option<bool>) -> Result<Self> {
        let mut conditions = Vec::new();
        for part in text.split(',').map(str::trim) {
            let version = part.trim_start_matches(['<', '>', '=', '!']);
            let accepts: &[Ordering] = match part.strip_suffix(version).unwrap_or_default() {
                "" | "=" | "==" => EXACT,
                "!=" => OTHER,
                ">=" => AT_LEAST,
                ">" => &[Ordering::Greater],
                "<=" => &[Ordering::Less, Ordering::Equal],
                "<" => &[Ordering::Less],
                _ => &[],
            };
            if accepts.is_empty() || version.trim().is_empty() {
                bail!("Invalid version specification '{text}'.");
            }
            conditions.push(Condition {
                accepts,
                version: version.trim().to_owned(),
            });
        }
        Ok(Requirement {
            conditions,
            ignore_epoch,
        })
    }

    /// Lets a single exact version be met by newer ones too.
    pub fn allowing_updates(mut self) -> Self {
        if let [only] = self.conditions.as_mut_slice()
            && only.accepts == EXACT
        {
            only.accepts = AT_LEAST;
        }
        self
    }

    pub fn is_met_by(&self, version: &str, scheme: Scheme) -> bool {
        self.conditions.iter().all(
            |Condition {
                 accepts,
                 version: wanted,
             }| {
                if *accepts == EXACT && crate::system::glob::matches(wanted, version) {
                    return true;
                }
                let about_equality = [EXACT, OTHER].contains(accepts);
                let order = match self
                    .ignore_epoch
                    .unwrap_or(about_equality && !wanted.contains(':'))
                {
                    true => scheme.compare_without_epoch(version, wanted),
                    false => scheme.compare(version, wanted),
                };
                accepts.contains(&order)
            },
        )
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn assert_ascending(scheme: Scheme, versions: &[&str]) {
        for (i, a) in versions.iter().enumerate() {
            for (j, b) in versions.iter().enumerate() {
                assert_eq!(scheme.compare(a, b), i.cmp(&j), "{a} against {b}");
            }
        }
    }

    #[test]
    fn debian_order() {
        let versions = [
            "1.0~~",
            "1.0~rc1",
            "1.0",
            "1.0-1~bpo1",
            "1.0-1",
            "1.0-1+deb12u1",
            "1.0a",
            "1.0+b1",
            "1.0.1",
            "1.10",
            "99999999999999999999999",
            "1:0.1",
        ];
        assert_ascending(Scheme::Debian, &versions);
        assert!(Scheme::Debian.compare("0:1.01-0", "1.1").is_eq());
    }

    #[test]
    fn rpm_order() {
        let versions = [
            "1.0~rc1-1",
            "1.0-1",
            "1.0-1.fc41",
            "1.0-10",
            "1.0^git1-1",
            "1.0a-1",
            "1.0.1-1",
            "1.10-1",
            "1:0.1-1",
        ];
        assert_ascending(Scheme::Rpm, &versions);
        assert!(Scheme::Rpm.compare("1_0", "1.00-7").is_eq());
    }

    #[test]
    fn requirements() {
        for (text, installed, met) in [
            ("1.0-1", "2:1.0-1", true),
            ("1:1.0-1", "2:1.0-1", false),
            ("1.0*", "1.0.5-1", true),
            (">= 4.7.0", "4.14.0-1", true),
            (">=1,<2,!=1.5-1", "1.5-1", false),
            (">=1,<2,!=1.5-1", "1.6-1", true),
            ("<2", "1:1.0-1", false),
        ] {
            let requirement = Requirement::parse(text, None).unwrap();
            assert_eq!(
                requirement.is_met_by(installed, Scheme::Rpm),
                met,
                "{installed} for {text}"
            );
        }
        assert!(Requirement::parse("=>1", None).is_err());
        assert!(Requirement::parse(">=", None).is_err());
    }
}
