# The gpg renderer, with a key that each case makes for itself.
_defaults:
  needs: gpg
  files:
    pillar/top.sls: "base: {'*': [secret]}"
    bin/encrypt: |
      #!/bin/sh
      # Prints its argument encrypted, and indented for a YAML block.
      set -e
      export GNUPGHOME=@ROOT@/etc/gpgkeys
      mkdir -p -m 700 "$GNUPGHOME"
      gpg -q --batch --passphrase '' --quick-generate-key case future-default default never 2>/dev/null || true
      printf %b "$1" | gpg -q --armor --encrypt --recipient case | sed 's/^/      /'
  run: [pillar.items, &stop $ gpgconf --homedir @ROOT@/etc/gpgkeys --kill all]

values-at-any-depth:
  setup: |
    { echo '#!yaml|gpg'; echo 'plain: 1'; echo 'a: |'; encrypt 'pässword\n'; echo 'b:'; echo '  - c: |'; encrypt 'two\nlines'; } >@ROOT@/pillar/secret.sls
after-jinja-and-inside-text:
  setup: |
    { echo '#!jinja|yaml|gpg'; echo '{{ "a" }}: |'; echo '      before'; encrypt 123; echo '      after'; } >@ROOT@/pillar/secret.sls
whole-file:
  setup: |
    { echo '#!gpg|yaml'; encrypt 'a: [1, 2]\n' | sed 's/^ *//'; } >@ROOT@/pillar/secret.sls
not-asked-for:
  setup: |
    { echo 'a: |'; encrypt hidden; } >@ROOT@/pillar/secret.sls
  run: ["slsutil.renderer default_renderer=jinja string=\"{{ pillar.a.splitlines()[0] }}\"", *stop]
no-key:
  config: {gpg_decrypt_must_succeed: true}
  files:
    pillar/top.sls: "base: {'*': [secret]}"
    pillar/secret.sls: "#!yaml|gpg\na: |\n  -----BEGIN PGP MESSAGE-----\n\n  AAAA\n  -----END PGP MESSAGE-----\n"
  sls: "a: test.nop"
  run: state.sls case
  says: ["secret.sls", "Could not decrypt"]
