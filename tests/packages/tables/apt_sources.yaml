apt:
  - {name: plain, version: "1"}
setup: |
  : >/var/lib/dpkg/status; rm -f /etc/apt/apt.conf.d/[1-9a-z]*
  for name in second gone stays; do cp -r /var/local/apt /var/local/$name; done
  gpg -q --no-default-keyring --keyring /usr/share/keyrings/debian-archive-bookworm-stable.gpg --export -a >/srv/salt/key.asc
look: cd /etc/apt; grep -r . sources.list sources.list.d | sort; ls keyrings

cases:
  add:
    sls: |
      own-file: {pkgrepo.managed: [name: "deb [trusted=yes] file:/var/local/second ./", file: /etc/apt/sources.list.d/second.list]}
      kept-main: {pkgrepo.managed: [name: "deb [trusted=yes] file:/var/local/apt ./"]}

  remove:
    before: |
      { echo '# Mine.'; printf 'deb [trusted=yes] file:/var/local/%s ./\n' gone stays; } >/etc/apt/sources.list.d/several.list
    sls: |
      one-line: {pkgrepo.absent: [name: "deb [trusted=yes] file:/var/local/gone ./"]}
      whole-file: {pkgrepo.absent: [name: "deb [trusted=yes] file:/var/local/second ./"]}

  options:
    before: echo 'deb file:/off stable main' >/etc/apt/sources.list.d/off.list
    sls: |
      with-key:
        pkgrepo.managed:
          - name: deb [arch=amd64 signed-by=/etc/apt/keyrings/own.gpg] file:/keyed stable main
          - file: /etc/apt/sources.list.d/keyed.list
          - key_url: salt://key.asc
          - aptkey: false
          - refresh: false
      disabled: {pkgrepo.managed: [name: deb file:/off stable main, disabled: true, refresh: false]}
      fails-entry: {pkgrepo.managed: [name: deb nonsense]}
      fails-removal: {pkgrepo.absent: [name: deb nonsense]}
    look: |
      cd /etc/apt; grep -r . sources.list.d | sort
      gpg --homedir /run/test --show-keys --with-colons keyrings/own.gpg 2>/dev/null | grep ^fpr
    says:
      fails-entry: not a complete entry
      fails-removal: not a complete entry
    ours:
      - why: Salt's dry run shows another line than its real run writes.
        dry disabled: [null, {disabled: {old: false, new: true}, line: {old: "deb file:/off stable main", new: "# deb file:/off stable main"}}]
      - why: An entry that cannot be read is an error at once.
        dry fails-entry: [false, {}]
        dry fails-removal: [false, {}]
        first fails-removal: [false, {}]
        again fails-removal: [false, {}]
