dnf5: true
python: true
dnf:
  - {name: plain, version: "1.0-1", depends: library, recommends: extra}
  - {name: library, version: "1.0-1"}
  - {name: extra, version: "1.0-1"}
  - {name: pinned, version: "1.0-1"}
  - {name: pinned, version: "2.0-1"}
  - {name: stale, version: "1.0-1"}
  - {name: stale, version: "2.0-1"}
  - {name: fetched, version: "1.0-1"}
  - {name: broken, version: "1.0-1", script: exit 1}
  # Salt looks for this name before it holds a package.
  - {name: python3-dnf-plugin-versionlock, version: "1-1"}
setup: rpm -i /var/local/dnf/noarch/{pinned-2,python3}*; dnf -q makecache
look: rpm -qa | sort; grep -s ^name /etc/dnf/versionlock.toml

cases:
  install:
    sls: |
      as-qusal-does:
        pkg.installed: [pkgs: [plain], install_recommends: false, skip_suggestions: true, setopt: install_weak_deps=False]
      downgrade: {pkg.installed: [name: pinned, version: 1.0-1, fromrepo: local]}
      from-file: {pkg.installed: [sources: [stale: /var/local/dnf/noarch/stale-1.0-1.noarch.rpm]]}
      fails-unknown: {pkg.installed: [name: nowhere, refresh: false]}
      fails-unknown-version: {pkg.installed: [name: nowhere, version: "1", refresh: false]}
    says:
      fails-unknown: nowhere
      fails-unknown-version: nowhere
    calls:
      - pkg.list_pkgs
      - pkg.list_upgrades refresh=False
      - pkg.latest_version stale refresh=False
      - pkg.latest_version nowhere refresh=False
    ours:
      - why: A dry run names both versions.
        dry downgrade: [null, {pinned: {old: 2.0-1, new: 1.0-1}}]

  hold:
    sls: |
      hold: {pkg.held: [name: stale]}
      latest: {pkg.latest: [name: pinned, refresh: false]}
      kept-latest: {pkg.latest: [name: library, refresh: false]}
    ours:
      - why: A dry run names both versions.
        dry latest: [null, {pinned: {old: 1.0-1, new: 2.0-1}}]
      - why: Salt's dry run of a hold is True, although something would change.
        dry hold: [null, {}]

  held:
    sls: |
      kept-by-hold: {pkg.uptodate: []}
    says:
      kept-by-hold: "dnf keeps back these upgrades (locked): stale"
    ours:
      - why: Salt's dry run promises an upgrade that the lock forbids.
        dry kept-by-hold: [true, {}]

  upgrade:
    before: dnf -q versionlock clear; dnf -q versionlock add plain
    sls: |
      upgrade: {pkg.uptodate: [skip_verify: true]}

  remove:
    sls: |
      release: {pkg.unheld: [name: plain]}
      remove: {pkg.removed: [pkgs: [plain], setopt: install_weak_deps=False]}
      fails-script: {pkg.installed: [name: broken, refresh: false]}
    says:
      fails-script: the script failed
    ours:
      - why: Salt's dry run of a hold is True, although something would change.
        dry release: [null, {}]

  unneeded:
    before: rpm -i /var/local/dnf/noarch/extra-*; dnf -qy mark dependency extra
    calls:
      - pkg.autoremove
    ours:
      - why: Salt has this function for apt only.
        pkg.autoremove: {extra: {old: 1.0-1, new: ""}}

  skippable:
    before: printf '[gone]\nbaseurl=file:///nowhere\nskip_if_unavailable=1\n' >/etc/yum.repos.d/gone.repo
    sls: |
      kept-refresh: {pkg.uptodate: [refresh: true]}
    look: rpm -q stale
    says:
      kept-refresh: The repository 'gone' cannot be reached

  unreachable:
    before: printf '[lost]\nbaseurl=file:///nowhere\n' >/etc/yum.repos.d/gone.repo; echo skip_if_unavailable=1 >>/etc/dnf/dnf.conf
    sls: |
      fails-refresh: {pkg.uptodate: [refresh: true]}
    look: rpm -q stale
    says:
      fails-refresh: lost
    ours:
      - why: Salt calls a system up to date without having seen one of its repositories.
        dry fails-refresh: [false, {}]
        first fails-refresh: [false, {}]
        again fails-refresh: [false, {}]

  download:
    before: rm /etc/yum.repos.d/gone.repo
    sls: |
      download: {pkg.downloaded: [name: fetched]}
    look: rpm -q stale
    ours:
      - why: With dnf 5 Salt installs the package, and then fails.
        first download: [true, {fetched: {old: "", new: 1.0-1}}]
        again download: [true, {}]
