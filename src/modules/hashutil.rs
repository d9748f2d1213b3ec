//! `hashutil.*`: digests and base64 of a text.

use anyhow::{Result, bail};

use crate::data::Value;
use crate::data::encoding::{base64_decode, base64_encode, base64_lines};
use crate::engine::{Function, Params};
use crate::system::checksum::Algorithm;

#[rustfmt::skip]
pub const FUNCTIONS: &[Function] = &[
    Function::anywhere("hashutil.digest", "instr, checksum=", "A text's digest; by default, MD5.", |_, params| digest(params, &params.text("checksum")?.unwrap_or("md5".into()))),
    Function::anywhere("hashutil.md5_digest", "instr", "A text's MD5.", |_, params| digest(params, "md5")),
    Function::anywhere("hashutil.sha256_digest", "instr", "A text's SHA-256.", |_, params| digest(params, "sha256")),
    Function::anywhere("hashutil.sha512_digest", "instr", "A text's SHA-512.", |_, params| digest(params, "sha512")),
    Function::anywhere("hashutil.base64_b64encode", "instr", "Base64, on one line.", |_, params| Ok(base64_encode(input(params)?).into())),
    Function::anywhere("hashutil.base64_encodestring", "instr", "Base64, in lines.", |_, params| Ok(base64_lines(input(params)?).into())),
    Function::anywhere("hashutil.base64_b64decode", "instr", "What a base64 text holds.", |_, params| base64_decode(input(params)?)),
    Function::anywhere("hashutil.base64_decodestring", "instr", "The same as `hashutil.base64_b64decode`.", |_, params| base64_decode(input(params)?)),
];

fn input(params: &Params) -> Result<&[u8]> {
    match params.required("instr")? {
        Value::Str(text) => Ok(text.as_bytes()),
        Value::Bytes(bytes) => Ok(bytes),
        other => bail!("'instr' must be text, not a {}", other.type_name()),
    }
}

fn digest(params: &Params, algorithm: &str) -> Result<Value> {
    let checksum = Algorithm::named(algorithm)?.of_bytes(input(params)?);
    Ok(checksum.hex().into())
}
