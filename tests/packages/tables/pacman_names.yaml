without_salt: It installs what such a name stands for, and then fails on every run.
setup: |
  rm -f /etc/os-release /etc/debian_version; printf 'NAME="Arch Linux"\nID=arch\n' >/etc/os-release; : >/etc/arch-release
  printf '[options]\nArchitecture = auto\nSigLevel = Never\n[own]\nServer = file:///var/local/pacman\n' >/etc/pacman.conf
  mkdir -p /var/local/pacman/db /var/lib/pacman /var/cache/pacman/pkg; cd /var/local/pacman
  # NAME VERSION [KEY SECTION VALUE]
  build() {
    file=$1-$2-any.pkg.tar.zst; tree=$(mktemp -d)
    printf '%s\n' "pkgname = $1" "pkgver = $2" "arch = any" ${3:+"$3 = $5"} >$tree/.PKGINFO
    tar -czf $file -C $tree .PKGINFO
    rm -rf db/$1-[0-9]*; mkdir db/$1-$2
    printf '%%%s%%\n%s\n\n' FILENAME $file NAME $1 VERSION $2 ARCH any CSIZE $(stat -c%s $file) $4 $5 >db/$1-$2/desc
  }
  build gvim 1-1 provides PROVIDES vi; build saw 1-1 group GROUPS tools; build axe 1-1 group GROUPS tools
  build pulseaudio 1-1; build pipewire-pulse 1-1 conflict CONFLICTS pulseaudio
  build sound 1-1 depend DEPENDS pulseaudio; build sound 2-1 depend DEPENDS pipewire-pulse
  (cd db; tar -czf ../own.db *)
  pacman --noconfirm -U pulseaudio-1* sound-1*
look: pacman -Qq | xargs

cases:
  install:
    sls: |
      names: {pkg.installed: [pkgs: [vi, tools]]}
    ours:
      - why: A provider, and the members of a group.
        look: "axe gvim pulseaudio saw sound\n"

  change:
    sls: |
      remove: {pkg.removed: [name: tools]}
      pipewire: {pkg.uptodate: [qubes_repairs: true]}
    ours:
      - why: Unattended, pacman would not replace PulseAudio.
        look: "gvim pipewire-pulse sound\n"
