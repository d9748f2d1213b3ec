without_salt: It installs what such a name stands for, and then fails on every run.
apt:
  - {name: lang-de, version: "1"}
  - {name: lang-fr, version: "1"}
  - {name: golang, version: "1"}
  - {name: slow, version: "1"}
  - {name: after, version: "1"}
  - {name: real, version: "1"}
setup: |
  : >/var/lib/dpkg/status; rm -rf /var/lib/dpkg/triggers/* /var/lib/apt/extended_states /etc/apt/apt.conf.d/[1-9a-z]*
  echo 'deb [trusted=yes] copy:/var/local/apt ./' >/etc/apt/sources.list
  cd /var/local/apt
  for each in "nano 1 editor, real" "nano 2 editor, real" "less 1 pager"; do
    read -r name version provides <<<"$each"; tree=$(mktemp -d); chmod 755 $tree; mkdir $tree/DEBIAN
    printf 'Package: %s\nVersion: %s\nArchitecture: all\nMaintainer: t\nProvides: %s\nDescription: t\n' $name $version "$provides" >$tree/DEBIAN/control
    dpkg-deb -Znone --build $tree ${name}_${version}_all.deb
  done
  dpkg-scanpackages -m . >Packages
  echo less less/pages string 7 >/srv/salt/answers
  # A dry run must not run a hook of the refresh either.
  echo 'APT::Update::Post-Invoke-Success {"date +%N >/etc/refreshed";};' >/etc/apt/apt.conf.d/50hook
look: dpkg-query -W -f '${Package}=${Version} '; debconf-show less

cases:
  install:
    sls: |
      pattern: {pkg.installed: [name: "lang-*", hold: true]}
      provider: {pkg.installed: [name: editor, version: "1", resolve_capabilities: true]}
      latest-provider: {pkg.latest: [name: pager, debconf: /srv/salt/answers]}
      fails-pattern: {pkg.installed: [name: "olan*"]}
      fails-group: {pkg.group_installed: [name: tools]}
    says:
      fails-pattern: No package matches 'olan*'
      fails-group: apt has no groups
    ours:
      - why: A name that is provided stands for its provider, and a pattern for no other package.
        look: "lang-de=1 lang-fr=1 less=1 nano=1 * less/pages: 7\n"

  change:
    before: echo damaged >/usr/share/lang-de/version
    sls: |
      upgrade: {pkg.latest: [name: editor, refresh: false]}
      real-package: {pkg.installed: [name: real, refresh: false]}
      release: {pkg.unheld: [name: "lang-f*"]}
      remove: {pkg.removed: [name: "lang-f*"]}
      kept-provider: {pkg.removed: [name: pager]}
      verify: {pkg.installed: [name: lang-de, pkg_verify: true, refresh: false]}
      fails-hold: {pkg.held: [name: less, version: "7"]}
    says:
      fails-hold: that version is not installed
    look: dpkg-query -W -f '${Package}=${Version} '; cat /usr/share/lang-de/version
    ours:
      - why: A package of the name itself comes before one that provides it.
        look: "lang-de=1 less=1 nano=2 real=1 1\n"

  interrupted:
    before: |
      dpkg --unpack /var/local/apt/slow_1_all.deb
      printf '#!/bin/sh\n[ -e /run/killed ] || { touch /run/killed; kill -KILL $PPID; }\n' | install /dev/stdin /var/lib/dpkg/info/slow.postinst
      ! dpkg --configure slow
      apt-get -y install after 2>&1 | grep 'dpkg was interrupted'
    sls: |
      after: {pkg.installed: [refresh: false]}
    says:
      after: dpkg had been interrupted
    ours:
      - why: The state tells of the package that it finished, too.
        first after: [true, {after: {old: "", new: "1"}, slow: {old: "", new: "1"}}]
