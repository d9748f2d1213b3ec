python: true
dnf:
  - {name: plain, version: "1.0-1", depends: library, recommends: extra}
  - {name: library, version: "1.0-1"}
  - {name: extra, version: "1.0-1"}
  - {name: pinned, version: "1.0-1"}
  - {name: pinned, version: "2.0-1"}
  - {name: stale, version: "1.0-1"}
  - {name: stale, version: "2.0-1"}
  - {name: broken, version: "1.0-1", script: exit 1}
  # Salt looks for this name before it holds a package.
  - {name: python3-dnf-plugin-versionlock, version: "1-1"}
setup: |
  : >/etc/dnf/plugins/versionlock.list
  printf '[main]\nenabled=1\nlocklist=/etc/dnf/plugins/versionlock.list\n' >/etc/dnf/plugins/versionlock.conf
  echo "pluginpath=$(dirname /usr/lib/python3/dist-packages/dnf-plugins/versionlock.py)" >>/etc/dnf/dnf.conf
  rpm -i /var/local/dnf/noarch/{pinned-2,python3}*; dnf -q makecache
look: rpm -qa | sort; grep -v '^#' /etc/dnf/plugins/versionlock.list | grep .

cases:
  install:
    sls: |
      as-qusal-does:
        pkg.installed: [pkgs: [plain], install_recommends: false, skip_suggestions: true, setopt: install_weak_deps=False]
      downgrade: {pkg.installed: [name: pinned, version: 1.0-1, fromrepo: local]}
      from-file: {pkg.installed: [sources: [stale: /var/local/dnf/noarch/stale-1.0-1.noarch.rpm]]}
    calls:
      - pkg.list_pkgs
      - pkg.list_upgrades refresh=False
    ours:
      - why: A dry run names both versions.
        dry downgrade: [null, {pinned: {old: 2.0-1, new: 1.0-1}}]

  upgrade:
    sls: |
      latest: {pkg.latest: [name: pinned, refresh: false]}
      upgrade: {pkg.uptodate: []}
      hold: {pkg.held: [name: stale]}
    ours:
      - why: A dry run names both versions.
        dry latest: [null, {pinned: {old: 1.0-1, new: 2.0-1}}]
      - why: Salt's dry run of a hold is True, although something would change.
        dry hold: [null, {}]

  remove:
    sls: |
      release: {pkg.unheld: [name: stale]}
      remove: {pkg.removed: [pkgs: [plain], setopt: install_weak_deps=False]}
      fails-script: {pkg.installed: [name: broken, refresh: false]}
    says:
      fails-script: the script failed
    ours:
      - why: Salt's dry run of a hold is True, although something would change.
        dry release: [null, {}]

  unneeded:
    before: rpm -i /var/local/dnf/noarch/extra-*; dnf -q mark remove extra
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
      fails-refresh: Failed to download metadata for repo 'lost'
    ours:
      - why: Salt calls a system up to date without having seen one of its repositories.
        dry fails-refresh: [false, {}]
        first fails-refresh: [false, {}]
        again fails-refresh: [false, {}]
