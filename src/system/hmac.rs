//! HMAC, as in RFC 2104.

use super::checksum::Algorithm;

pub fn sign(algorithm: Algorithm, key: &[u8], message: &[u8]) -> Vec<u8> {
    let block = if matches!(algorithm, Algorithm::Sha384 | Algorithm::Sha512) {
        128
    } else {
        64
    };
    let mut key = if key.len() > block {
        algorithm.of_bytes(key).digest
    } else {
        key.to_vec()
    };
    key.resize(block, 0);
    let keyed_hash = |pad: u8, content: &[u8]| {
        let input: Vec<u8> = key
            .iter()
            .map(|byte| byte ^ pad)
            .chain(content.iter().copied())
            .collect();
        algorithm.of_bytes(&input).digest
    };
    keyed_hash(0x5c, &keyed_hash(0x36, message))
}
