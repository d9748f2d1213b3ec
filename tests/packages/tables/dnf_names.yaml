without_salt: It installs what such a name stands for, and then fails on every run.
python: true
dnf:
  - {name: lang-de, version: "1"}
  - {name: lang-fr, version: "1"}
  - {name: must, version: "1"}
  - {name: usual, version: "1"}
  - {name: rare, version: "1"}
  - {name: stuck, version: "1"}
  - {name: stuck, version: "2", depends: nothing}
setup: |
  cd /var/local/dnf
  for version in 1 2; do
    printf 'Name: vim-enhanced\nVersion: %s\nRelease: 1\nSummary: t\nLicense: MIT\nBuildArch: noarch\nProvides: vim\n%%description\nt\n%%files\n' $version >/tmp/spec
    rpmbuild --quiet -bb -D '_topdir /tmp/top' -D '_rpmdir /var/local/dnf' /tmp/spec
  done
  cat >comps.xml <<'END'
  <comps><group><id>tools</id><name>Tools</name><description>d</description><packagelist>
  <packagereq type="mandatory">must</packagereq><packagereq type="default">usual</packagereq>
  <packagereq type="default">elsewhere</packagereq><packagereq type="optional">rare</packagereq></packagelist></group>
  <environment><id>desktop</id><name>Desktop</name><description>d</description><grouplist><groupid>tools</groupid></grouplist></environment></comps>
  END
  rm -r repodata; createrepo_c --quiet --groupfile comps.xml .
  rpm -i noarch/stuck-1-*
look: rpm -qa --qf '%{NAME}-%{VERSION}\n' | sort | xargs

cases:
  install:
    sls: |
      provider: {pkg.installed: [name: vim, version: 1-1]}
      others: {pkg.installed: [pkgs: ["lang-*", "@tools"]]}
    ours:
      - why: A group brings its mandatory and default packages, as far as they exist.
        look: "lang-de-1 lang-fr-1 must-1 stuck-1 usual-1 vim-enhanced-1\n"

  upgrade:
    sls: |
      upgrade: {pkg.uptodate: [exclude: nothing]}
    says:
      upgrade: "dnf cannot resolve these upgrades, and passed over them: stuck"
    ours:
      - why: One package that cannot be resolved does not hold up the others.
        first upgrade: [true, {vim-enhanced: {old: 1-1, new: 2-1}}]
        pkg.list_upgrades security=True refresh=False: {}
    calls:
      - pkg.list_upgrades security=True refresh=False

  remove:
    sls: |
      remove: {pkg.removed: [pkgs: [vim, "lang-*", "@tools"]]}
    ours:
      - why: Each name means the same as in installing.
        look: "stuck-1\n"

  group:
    sls: |
      environment: {pkg.group_installed: [name: desktop, skip: [usual], include: [rare], refresh: false]}
      fails-skip: {pkg.group_installed: [name: tools, skip: [must]]}
    says:
      fails-skip: "mandatory packages cannot be skipped: must"
    ours:
      - why: An environment has the packages of its groups.
        look: "must-1 rare-1 stuck-1\n"
