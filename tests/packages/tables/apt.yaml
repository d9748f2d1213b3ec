apt:
  - {name: plain, version: "1.0-1", depends: library, recommends: extra}
  - {name: library, version: "1.0-1"}
  - {name: extra, version: "1.0-1"}
  - {name: pinned, version: "1.0-1"}
  - {name: pinned, version: "1.5-1"}
  - {name: pinned, version: "2.0-1"}
  - {name: stale, version: "1.0-1"}
  - {name: stale, version: "2.0-1"}
  - {name: single, version: "1.0-1"}
  - {name: broken, version: "1.0-1", script: exit 1}
# With this machine's own packages forgotten, apt is quick and runs none of their triggers.
setup: |
  : >/var/lib/dpkg/status; rm -rf /var/lib/dpkg/triggers/* /var/lib/apt/extended_states /etc/apt/apt.conf.d/[1-9a-z]*
  echo 'deb [trusted=yes] copy:/var/local/apt ./' >/etc/apt/sources.list
  apt-get -qq update
look: dpkg-query -W -f '${Package} ${Version} ${Status}\n'

cases:
  install:
    sls: |
      as-qusal-does:
        pkg.installed: [pkgs: [plain], install_recommends: false, skip_suggestions: true, setopt: install_weak_deps=False]
      version: {pkg.installed: [name: pinned, version: 1.5-1]}
      from-file: {pkg.installed: [sources: [stale: /var/local/apt/stale_1.0-1_all.deb]]}
      download: {pkg.downloaded: [name: single]}
    calls:
      - pkg.list_pkgs
      - pkg.version plain extra
      - pkg.version_cmp 1.0~rc1 1.0
      - pkg.latest_version stale plain refresh=False
      - pkg.list_upgrades refresh=False
    ours:
      - why: Under apt, Salt reports no change for a download.
        first download: [true, {single: {old: "", new: 1.0-1}}]

  change:
    sls: |
      downgrade: {pkg.installed: [pkgs: [pinned: 1.0*], hold: true]}
      latest: {pkg.latest: [name: stale]}
      hold: {pkg.held: [name: library]}
      kept-range: {pkg.installed: [pkgs: [plain: ">=0.9"]]}
    calls:
      - pkg.unhold library
    ours:
      - why: Salt's dry run leaves out the installed version.
        dry downgrade: [null, {pinned: {old: 1.5-1, new: 1.0-1}}]
      - why: Salt's dry run of a hold is True, although something would change.
        dry hold: [null, {}]

  upgrade:
    before: dpkg -i /var/local/apt/stale_1.0-1_all.deb; apt-mark hold plain
    sls: |
      upgrade: {pkg.uptodate: [refresh: true, dist_upgrade: true, params: [force_yes]]}
      release: {pkg.unheld: [name: plain]}
    says:
      upgrade: "apt keeps back these upgrades (held or in conflict): pinned"
    ours:
      - why: Salt's dry run of a hold is True, although something would change.
        dry release: [null, {}]

  remove:
    sls: |
      remove: {pkg.removed: [pkgs: [plain, single]]}
      purge: {pkg.purged: [name: stale]}
      kept-other-version: {pkg.removed: [name: pinned, version: 9.0-1]}
      always-as-securedrop-does: {module.run: [pkg.autoremove: []]}
    calls:
      - pkg.install plain
      - pkg.remove extra
      - pkg.unhold pinned
      - pkg.upgrade

  failures:
    before: |
      printf '#!/bin/sh\necho I stay; exit 1\n' | install /dev/stdin /var/lib/dpkg/info/plain.prerm
    sls: |
      fails-unknown: {pkg.installed: [name: unknown, refresh: false]}
      fails-version: {pkg.installed: [name: single, version: 3.0-1, refresh: false]}
      fails-script: {pkg.installed: [name: broken, refresh: false]}
      fails-latest: {pkg.latest: [name: unknown, refresh: false]}
      fails-download: {pkg.downloaded: [name: unknown, refresh: false]}
      fails-hold: {pkg.held: [name: unknown]}
      fails-remove: {pkg.removed: [name: plain]}
      fails-purge: {pkg.purged: [name: plain]}
    says:
      fails-unknown: Unable to locate package unknown
      fails-version: "No version matching 'single=3.0-1' could be found (available: 1.0-1)"
      fails-script: pre-installation script subprocess returned error
      fails-latest: No information found for 'unknown'
      fails-download: Unable to locate package unknown
      fails-hold: Unable to locate package unknown
      fails-remove: I stay
      fails-purge: I stay
    ours:
      - why: Salt does not notice that apt-mark failed.
        dry fails-hold: [null, {}]
        first fails-hold: [false, {}]
        again fails-hold: [false, {}]

  broken-tools:
    before: |
      apt-mark hold library
      printf '#!/bin/sh\necho no way >&2; exit 1\n' | install /dev/stdin /usr/bin/apt-mark
      echo 'deb [trusted=yes] file:/nowhere ./' >>/etc/apt/sources.list
    sls: |
      fails-release: {pkg.unheld: [name: library]}
      fails-refresh: {pkg.uptodate: [refresh: true]}
      fails-refresh-too: {pkg.installed: [name: single]}
    look: dpkg-query -W single 2>&1
    says:
      fails-release: no way
      fails-refresh: Problem encountered refreshing the package lists
      fails-refresh-too: file:/nowhere
    ours:
      - why: Salt does not notice that apt-mark failed.
        dry fails-release: [null, {}]
        first fails-release: [false, {}]
        again fails-release: [false, {}]
      - why: A dry run of pkg.installed leaves the package lists alone.
        dry fails-refresh-too: [null, {single: {old: "", new: 1.0-1}}]
