# The gpg states. A stand-in answers for the keyserver, with a key that was made for these cases.
_defaults:
  needs: gpg
  files:
    key.asc: |
      -----BEGIN PGP PUBLIC KEY BLOCK-----

      mDMEay6YkBYJKwYBBAHaRw8BAQdA9zxpBqbEueXQKEdeHR1QAmqtxRoPUyhRx5+H
      WsePB+u0BGNhc2WIkAQTFggAOBYhBKonuIbMIuuPqxY4gTITNpAfKPSXBQJrLpiQ
      AhsDBQsJCAcCBhUKCQgLAgQWAgMBAh4BAheAAAoJEDITNpAfKPSXoRoA/jxF9nYH
      wolSGmOAXtb5rYF0QmrS0UCAjnt/xZ+pBPo+AQDSQnCWV5z9CUsB43iRmf30whGz
      ky2Lxj6gRX1QwwHkBg==
      =3A7e
      -----END PGP PUBLIC KEY BLOCK-----
    bin/gpg: |
      #!/bin/bash
      words=("$@")
      if [[ "$*" = *--recv-keys* ]]; then
        [[ AA27B886CC22EB8FAB163881321336901F28F497 = *"${words[-1]}" ]] || { echo "gpg: keyserver receive failed: No data" >&2; exit 2; }
        words=("${words[@]:0:$#-2}" --import @ROOT@/key.asc)
      fi
      exec /usr/bin/gpg --no-autostart "${words[@]}"
  setup: mkdir -m 700 @ROOT@/ring
  run: [state.sls case test=True, state.sls case, state.sls case]

_imported: &imported mkdir -m 700 @ROOT@/ring; /usr/bin/gpg -q --no-autostart --homedir @ROOT@/ring --import @ROOT@/key.asc

received-once:
  comments: true
  sls: |
    321336901F28F497: {gpg.present: [gnupghome: "@ROOT@/ring", keyserver: "hkp://127.0.0.1"]}
one-of-two-is-unknown:
  sls: |
    both: {gpg.present: [gnupghome: "@ROOT@/ring", keys: [ABCDEF0123456789, 321336901F28F497]]}
  says: [No data]
trusted:
  setup: *imported
  sls: |
    321336901F28F497: {gpg.present: [gnupghome: "@ROOT@/ring", trust: ultimately]}
own-keyring:
  sls: |
    321336901F28F497: {gpg.present: [gnupghome: "@ROOT@/ring", keyring: "@ROOT@/ring/own.gpg"]}
    elsewhere: {gpg.absent: [gnupghome: "@ROOT@/ring", keys: 321336901F28F497]}
  run: [state.sls case, state.sls case]
deleted:
  setup: *imported
  sls: |
    321336901F28F497: {gpg.absent: [gnupghome: "@ROOT@/ring"]}
by-fingerprint:
  setup: *imported
  sls: |
    AA27B886CC22EB8FAB163881321336901F28F497: {gpg.present: [gnupghome: "@ROOT@/ring"]}
  says: [already in keychain]
  differs: Salt knows a key only by its ID, and fetches it again on every run.
  ours:
    /0/states/0/changes/AA27B886CC22EB8FAB163881321336901F28F497: (absent)
    /0/states/0/result: true
    /1/states/0/changes/AA27B886CC22EB8FAB163881321336901F28F497: (absent)
    /2/states/0/changes/AA27B886CC22EB8FAB163881321336901F28F497: (absent)
not-a-key:
  sls: |
    --help: {gpg.absent: [gnupghome: "@ROOT@/ring"]}
  run: state.sls case
  says: [is not a key's ID or fingerprint]
  differs: Salt says that no such key is there.
  ours:
    /0/exit: 2
    /0/states/0/result: false
emptied-keyring:
  setup: mkdir -m 700 @ROOT@/ring; /usr/bin/gpg -q --no-autostart --homedir @ROOT@/ring --no-default-keyring --keyring @ROOT@/own.gpg --import @ROOT@/key.asc
  sls: |
    321336901F28F497: {gpg.absent: [gnupghome: "@ROOT@/ring", keyring: "@ROOT@/own.gpg", keyring_absent_if_empty: true]}
  run: [state.sls case, file.file_exists @ROOT@/own.gpg]
