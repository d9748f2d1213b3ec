dnf:
  - {name: plain, version: "1.0-1", depends: library, recommends: extra}
  - {name: library, version: "1.0-1"}
  - {name: extra, version: "1.0-1"}
  - {name: pinned, version: "1.0-1"}
  - {name: pinned, version: "2.0-1"}
  - {name: stale, version: "1.0-1"}
  - {name: stale, version: "2.0-1"}
  - {name: broken, version: "1.0-1", script: exit 1}
setup: |
  : >/etc/dnf/plugins/versionlock.list
  printf '[main]\nenabled=1\nlocklist=/etc/dnf/plugins/versionlock.list\n' >/etc/dnf/plugins/versionlock.conf
  echo "pluginpath=$(dirname /usr/lib/python3/dist-packages/dnf-plugins/versionlock.py)" >>/etc/dnf/dnf.conf
  rpm -i /var/local/dnf/noarch/pinned-2*; dnf -q makecache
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

  upgrade:
    sls: |
      latest: {pkg.latest: [name: pinned, refresh: false]}
      upgrade: {pkg.uptodate: []}
      hold: {pkg.held: [name: stale]}

  remove:
    sls: |
      release: {pkg.unheld: [name: stale]}
      remove: {pkg.removed: [pkgs: [plain], setopt: clean_requirements_on_remove=False]}
      fails-script: {pkg.installed: [name: broken, refresh: false]}
    says:
      fails-script: the script failed
    calls:
      - pkg.autoremove
