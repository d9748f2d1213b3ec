without_salt: It reads only the one-line format, and fetches keys with apt-key.
python: true
apt:
  - {name: plain, version: "1"}
setup: |
  : >/var/lib/dpkg/status; rm -f /etc/apt/apt.conf.d/[1-9a-z]* /etc/apt/trusted.gpg.d/*; : >/etc/apt/sources.list
  printf '%s\n' '# Mine.' 'Types: deb deb-src' 'URIs: file:/one' 'Suites: stable updates' 'Components: main contrib' \
    'Signed-By: /old.gpg' >/etc/apt/sources.list.d/debian.sources
# What apt itself makes of them.
look: |
  apt-get indextargets --no-release-info -o Dir::Cache::pkgcache= -o Dir::Cache::srcpkgcache= --format '$(TARGET_OF) $(REPO_URI) $(RELEASE) $(COMPONENT)' | sort -u | paste -sd,
  cd /etc/apt/sources.list.d; grep -rhio 'signed-by.*gpg' | sort -u | xargs; ls | xargs

cases:
  change:
    sls: |
      kept-there: {pkgrepo.managed: [name: "deb file:/one stable main contrib"]}
      absent: {pkgrepo.absent: [name: "deb-src file:/one updates main contrib"]}
      disabled: {pkgrepo.managed: [name: "deb file:/one updates contrib", disabled: true, refresh: false]}
      block:
        pkgrepo.managed:
          - name: |
              deb [trusted=yes]
              file:/var/local/apt ./
          - file: /etc/apt/sources.list.d/new.sources
          - refresh: false
    ours:
      - why: Only the combinations that the states name have changed.
        look: |
          deb file:/one/ stable contrib,deb file:/one/ stable main,deb file:/one/ updates main,deb file:/var/local/apt/ ./ $(COMPONENT),deb-src file:/one/ stable contrib,deb-src file:/one/ stable main
          Signed-By: /old.gpg
          debian.sources new.sources

  conflict:
    before: |
      cd /etc/apt/sources.list.d
      printf '%s\n' 'Types: deb deb-src' 'URIs: file:/one' 'Suites: stable' 'Components: main' 'Signed-By: /old.gpg' >debian.sources
      echo 'deb [signed-by=/new.gpg] file:/one stable main' >vendor.list
      ! apt-get indextargets --no-release-info
    sls: |
      mended: {pkgrepo.managed: [name: "deb [signed-by=/new.gpg] file:/one stable main", file: /etc/apt/sources.list.d/vendor.list, refresh: false]}
      fails-file: {pkgrepo.managed: [name: "deb file:/two stable main", file: /etc/apt/sources.list.d/x.lst]}
      fails-conflict: {pkgrepo.managed: [name: "deb-src [trusted=no] file:/var/local/apt ./"]}
      fails-unreachable: {pkgrepo.managed: [name: "deb [trusted=yes] file:/nowhere ./", file: /etc/apt/sources.list.d/nowhere.list]}
    says:
      fails-file: apt would not read /etc/apt/sources.list.d/x.lst
      fails-conflict: Conflicting values set for option Trusted
      fails-unreachable: its sources were put back
    ours:
      - why: apt starts again, and no entry of a failed state stays.
        look: |
          deb file:/one/ stable main,deb file:/var/local/apt/ ./ $(COMPONENT),deb-src file:/one/ stable main
          Signed-By: /new.gpg signed-by=/new.gpg
          debian.sources new.sources vendor.list

  keyserver:
    before: |
      rm /etc/apt/sources.list.d/*; mkdir -p /run/keys/pks; cd /run/keys
      cat /usr/share/keyrings/debian-archive-bookworm-{automatic,stable}.gpg >pks/lookup
      cp /usr/share/keyrings/debian-archive-bookworm-automatic.gpg /etc/apt/trusted.gpg.d/old.gpg
      echo 'deb file:/old stable main' >/etc/apt/sources.list.d/old.list
      python3 -m http.server --bind 127.0.0.1 11371 &>/dev/null </dev/null &
      until (: </dev/tcp/127.0.0.1/11371) 2>/dev/null; do sleep 0.1; done
      cat >/usr/local/bin/add-apt-repository <<'END'
      #!/bin/sh
      echo "deb https://ppa.launchpadcontent.net/${3#ppa:}/ubuntu noble main" >/etc/apt/sources.list.d/ppa.list
      END
      chmod +x /usr/local/bin/add-apt-repository
    sls: |
      key:
        pkgrepo.managed:
          - name: deb [signed-by=/etc/apt/keyrings/own.asc] file:/keyed stable main
          - keyid: 4D64FEC119C2029067D6E791F8D2585B8783D481
          - keyserver: hkp://127.0.0.1
          - refresh: false
      old-key: {pkgrepo.absent: [name: "deb file:/old stable main", keyid: B7C5D7D6350947F8]}
      ppa: {pkgrepo.managed: [ppa: ann/tools, refresh: false]}
      fails-other-key: {pkgrepo.managed: [name: "deb file:/other stable main", keyid: 0123456789ABCDEF, keyserver: "hkp://127.0.0.1"]}
      fails-short-id: {pkgrepo.managed: [name: "deb file:/other stable main", keyid: 8783D481, keyserver: "hkp://127.0.0.1"]}
    look: |
      gpg --homedir /run/test --show-keys --with-colons /etc/apt/keyrings/own.asc 2>/dev/null | grep ^pub | cut -d: -f5
      ls /etc/apt/trusted.gpg.d /etc/apt/sources.list.d | xargs
    says:
      fails-other-key: the key that came is not 0123456789ABCDEF
      fails-short-id: anyone can make a key with the short ID
    ours:
      - why: Of what the server sends, only the key that was asked for is trusted.
        look: "F8D2585B8783D481\n/etc/apt/sources.list.d: ppa.list /etc/apt/trusted.gpg.d:\n"
