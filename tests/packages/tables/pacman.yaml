setup: |
  rm -f /etc/os-release /etc/debian_version; printf 'NAME="Arch Linux"\nID=arch\n' >/etc/os-release; : >/etc/arch-release
  printf '[options]\nArchitecture = auto\nSigLevel = Never\n[own]\nServer = file:///var/local/pacman\n' >/etc/pacman.conf
  mkdir -p /var/local/pacman/db /var/lib/pacman /var/cache/pacman/pkg; cd /var/local/pacman
  build() {
    file=$1-$2-any.pkg.tar.zst; tree=$(mktemp -d); mkdir -p $tree/opt; echo $2 >$tree/opt/$1
    printf '%s\n' "pkgname = $1" "pkgver = $2" "arch = any" ${3:+"depend = $3"} >$tree/.PKGINFO
    tar -czf $file -C $tree .PKGINFO opt
    rm -rf db/$1-[0-9]*; mkdir db/$1-$2
    printf '%%%s%%\n%s\n\n' FILENAME $file NAME $1 VERSION $2 ARCH any CSIZE $(stat -c%s $file) ${3:+DEPENDS $3} >db/$1-$2/desc
  }
  build plain 1.0-1 a-library; build a-library 1.0-1; build single 1.0-1
  for version in 1.0-1 2.0-1; do build stale $version; build older $version; done
  (cd db; tar -czf ../own.db *)
  pacman -Sy; pacman --noconfirm -U older-1*
look: pacman -Q

cases:
  install:
    sls: |
      plain: {pkg.installed: [name: plain, sysupgrade: false]}
      from-file: {pkg.installed: [sources: [stale: /var/local/pacman/stale-1.0-1-any.pkg.tar.zst], sysupgrade: false]}
      fails-unknown: {pkg.installed: [name: unknown, sysupgrade: false]}
      fails-needed: {pkg.removed: [name: a-library]}
    says:
      fails-unknown: "target not found: unknown"
      fails-needed: required by plain
    calls:
      - pkg.list_pkgs
      - pkg.list_upgrades
      - pkg.latest_version stale

  upgrade:
    sls: |
      latest: {pkg.latest: [name: stale, sysupgrade: false]}
      upgrade: {pkg.uptodate: [refresh: true]}
      remove: {pkg.removed: [name: plain]}
    ours:
      - why: A dry run names both versions.
        dry latest: [null, {stale: {old: 1.0-1, new: 2.0-1}}]
      - why: Salt takes a line of pacman's progress for a package.
        dry upgrade: [null, {older: {old: 1.0-1, new: 2.0-1}, stale: {old: 1.0-1, new: 2.0-1}}]

  unreachable:
    before: printf '[gone]\nServer = file:///nowhere\n' >>/etc/pacman.conf
    sls: |
      fails-refresh: {pkg.installed: [name: single, sysupgrade: false]}
    says:
      fails-refresh: failed retrieving file 'gone.db'
    ours:
      - why: A dry run names both versions.
        dry fails-refresh: [null, {single: {old: "", new: 1.0-1}}]
