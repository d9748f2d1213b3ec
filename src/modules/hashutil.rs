//! `hashutil.*`: digests and base64 of a text.

use anyhow::{Result, bail};

use crate::data::Value;
use crate::data::encoding::{base64_decode, base64_encode, base64_lines};
use crate::engine::Function;
use crate::function;
use crate::system::checksum::Algorithm;

#[rustfmt::skip]
pub const FUNCTIONS: &[Function] = &[
    function!(Anywhere, "hashutil.digest", "A text's digest.", (instr: Value, checksum: String = "md5"), |_| digest(&instr, &checksum)),
    function!(Anywhere, "hashutil.md5_digest", "A text's MD5.", (instr: Value), |_| digest(&instr, "md5")),
    function!(Anywhere, "hashutil.sha256_digest", "A text's SHA-256.", (instr: Value), |_| digest(&instr, "sha256")),
    function!(Anywhere, "hashutil.sha512_digest", "A text's SHA-512.", (instr: Value), |_| digest(&instr, "sha512")),
    function!(Anywhere, "hashutil.base64_b64encode", "Base64, on one line.", (instr: Value), |_| Ok(base64_encode(input(&instr)?).into())),
    function!(Anywhere, "hashutil.base64_encodestring", "Base64, in lines.", (instr: Value), |_| Ok(base64_lines(input(&instr)?).into())),
    function!(Anywhere, "hashutil.base64_b64decode", "What a base64 text holds.", (instr: Value), |_| base64_decode(input(&instr)?)),
    function!(Anywhere, "hashutil.base64_decodestring", "The same as `hashutil.base64_b64decode`.", (instr: Value), |_| base64_decode(input(&instr)?)),
];

fn input(instr: &Value) -> Result<&[u8]> {
    match instr {
        Value::Str(text) => Ok(text.as_bytes()),
        Value::Bytes(bytes) => Ok(bytes),
        other => bail!("'instr' must be text, not a {}", other.type_name()),
    }
}

fn digest(instr: &Value, algorithm: &str) -> Result<Value> {
    let checksum = Algorithm::named(algorithm)?.of_bytes(input(instr)?);
    Ok(checksum.hex().into())
}
