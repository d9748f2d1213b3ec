apt:
  - {name: plain, version: "1"}
setup: |
  : >/var/lib/dpkg/status; rm -f /etc/apt/apt.conf.d/[1-9a-z]*
  cp -r /var/local/apt /var/local/second
  gpg -q --no-default-keyring --keyring /usr/share/keyrings/debian-archive-bookworm-stable.gpg --export -a >/srv/salt/key.asc
look: cd /etc/apt; grep -r . sources.list sources.list.d | sort; ls keyrings

cases:
  add:
    sls: |
      own-file: {pkgrepo.managed: [name: "deb [trusted=yes] file:/var/local/second ./", file: /etc/apt/sources.list.d/second.list]}
      kept-main: {pkgrepo.managed: [name: "deb [trusted=yes] file:/var/local/apt ./"]}

  options:
    before: |
      cd /etc/apt/sources.list.d
      echo 'deb file:/off stable main' >off.list
      printf '# Mine.\ndeb file:/gone stable main\ndeb file:/stays stable main\n' >several.list
    sls: |
      with-key:
        pkgrepo.managed:
          - name: deb [arch=amd64 signed-by=/etc/apt/keyrings/own.gpg] file:/keyed stable main
          - file: /etc/apt/sources.list.d/keyed.list
          - key_url: salt://key.asc
          - aptkey: false
          - refresh: false
      disabled: {pkgrepo.managed: [name: deb file:/off stable main, disabled: true, refresh: false]}
      removed: {pkgrepo.absent: [name: deb file:/gone stable main]}
      fails-entry: {pkgrepo.managed: [name: deb nonsense]}
      fails-removal: {pkgrepo.absent: [name: deb nonsense]}
    look: |
      cd /etc/apt; grep -r . sources.list.d | sort
      gpg --homedir /run/test --show-keys --with-colons keyrings/own.gpg 2>/dev/null | grep ^fpr
    says:
      fails-entry: not a complete entry
      fails-removal: not a complete entry
