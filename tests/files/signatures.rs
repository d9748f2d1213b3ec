//! `signature` and `source_hash_sig`, against the real gpg.

use std::process::Command;

use sha2::{Digest, Sha256};

use crate::archives::tarball;
use crate::scratch::{Scratch, numbered};
use crate::server::Server;

/// Returns the fingerprints of the two keys in `ring.gpg`. A third has signed `stranger.sig`.
fn sign(scratch: &Scratch) -> Vec<String> {
    let script = r#"
        set -e; export GNUPGHOME=$(mktemp -d); trap 'gpgconf --kill all; rm -r $GNUPGHOME' EXIT
        for name in first second stranger; do gpg -q --batch --passphrase '' --quick-gen-key $name ed25519 sign; done
        gpg --export first second >../ring.gpg
        for file in app.tgz sums; do gpg -u first -b $file; done
        gpg -u stranger -o stranger.sig -b app.tgz
        gpg -u first -u second -o both.sig -b app.tgz
        gpg -u first --clearsign sums
        gpg --with-colons -k first second | awk -F: '$1 == "fpr" { print $10 }'
    "#;
    let signed = Command::new("bash")
        .args(["-c", script])
        .current_dir(scratch.path("../salt"))
        .output()
        .unwrap();
    assert!(signed.status.success(), "{signed:?}");
    String::from_utf8(signed.stdout)
        .unwrap()
        .lines()
        .map(str::to_owned)
        .collect()
}

#[test]
#[cfg_attr(lacks = "gpg", ignore = "needs gpg")]
fn only_what_the_right_key_has_signed_is_installed() {
    let (mut scratch, server) = (Scratch::new(), Server::start());
    let sum_of = |bytes: &[u8]| format!("{}  app.tgz\n", hex::encode(Sha256::digest(bytes)));
    scratch.write("../salt/app.tgz", tarball());
    scratch.write("../salt/sums", sum_of(&tarball()));
    let keys = sign(&scratch);
    scratch.write("../salt/forged/app.tgz", "forged");
    scratch.write("../salt/forged/sums", sum_of(b"forged"));
    scratch.write(
        "../salt/forged/sums.asc",
        sum_of(b"forged") + &scratch.read("../salt/sums.asc"),
    );
    let url = server.offer("/app.tgz", tarball());
    scratch
        .environment
        .push(("SSL_CERT_FILE", server.authority().display().to_string()));
    let sls = |cases: &[&str]| {
        let states = cases.iter().enumerate().flat_map(|(number, case)| {
            let case = case
                .replace("FIRST", &keys[0])
                .replace("SECOND", &keys[1])
                .replace("URL", &url);
            ["file.managed", "archive.extracted"].map(|state| {
                format!(
                    "{state}: [name: @WORK@/{state}{number}, keyring: @WORK@/../ring.gpg, {case}]"
                )
            })
        });
        numbered(&Vec::from_iter(states))
    };

    let (refused, causes): (Vec<_>, Vec<_>) = [
        ("source: 'salt://forged/app.tgz', signature: 'salt://app.tgz.sig'", "not that of these contents"),
        ("source: 'salt://app.tgz', signature: 'salt://stranger.sig'", "lacks the key"),
        ("source: 'salt://app.tgz', signature: 'salt://none.sig'", "not found"),
        ("source: 'salt://app.tgz', signature: 'salt://sums.asc'", "could not be verified"),
        ("source: 'salt://app.tgz', signature: True", "has no signature"),
        ("source: 'salt://app.tgz', signature: 'salt://app.tgz.sig', signed_by_any: SECOND", "None of the public keys"),
        ("source: 'salt://app.tgz', signature: 'salt://app.tgz.sig', signed_by_all: [FIRST, SECOND]", "listed in signed_by_all"),
        ("source: 'salt://app.tgz', signed_by_any: FIRST", "need 'signature'"),
        ("source: 'salt://forged/app.tgz', source_hash: 'salt://sums', source_hash_sig: 'salt://sums.sig'", "does not match"),
        ("source: 'salt://forged/app.tgz', source_hash: 'salt://forged/sums', source_hash_sig: 'salt://sums.sig'", "not that of these"),
        ("source: 'salt://forged/app.tgz', source_hash: 'salt://forged/sums.asc', source_hash_sig: True", "outside the signed part"),
        ("source: 'salt://app.tgz', source_hash_sig: 'salt://sums.sig'", "needs a file of hashes"),
    ].into_iter().unzip();
    for outcomes in [
        scratch.preview_all(&sls(&refused)),
        scratch.apply_all(&sls(&refused)),
    ] {
        for (number, outcome) in outcomes.into_iter().enumerate() {
            outcome.failed_with(causes[number / 2]);
        }
    }
    let accepted = sls(&[
        "source: 'URL', signature: 'salt://app.tgz.sig'",
        "source: 'salt://app.tgz', signature: 'salt://both.sig', signed_by_all: [FIRST, SECOND]",
        "source: 'URL', source_hash: 'salt://sums', source_hash_sig: 'salt://sums.sig', signed_by_any: [SECOND, FIRST]",
        "source: 'URL', source_hash: 'salt://sums.asc', source_hash_sig: True",
    ]);
    scratch
        .preview_all(&accepted)
        .into_iter()
        .for_each(|outcome| outcome.would_change());
    assert!(scratch.listing().is_empty());
    scratch
        .apply_all(&accepted)
        .into_iter()
        .for_each(|outcome| drop(outcome.changed()));
    scratch
        .apply_all(&accepted)
        .into_iter()
        .for_each(|outcome| outcome.unchanged());
    assert_eq!(scratch.read("archive.extracted3/app/run"), "run\n");
}
