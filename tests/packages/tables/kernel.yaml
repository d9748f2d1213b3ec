# The kernel is this machine's own. So the module tools are stand-ins, the settings are plain files
# that only this qube sees, and the mounts stay in its namespace.
setup: |
  mkdir -p /usr/local/sbin; cd /usr/local/sbin
  tool() { printf '#!/bin/bash\n%s\n' "$2" | install /dev/stdin $1; }
  tool lsmod 'echo Module Size Used by; sed "s/$/ 1 0/" /run/modules'
  tool modprobe '[ $1 != t_broken ] || { echo "no such device" >&2; exit 1; }; grep -qx $1 /run/modules || echo $1 >>/run/modules'
  tool rmmod '[ $1 != t_busy ] || { echo "in use" >&2; exit 1; }; sed -i "/^$1$/d" /run/modules'
  tool modinfo 'ls /lib/modules/*/$3.ko'
  mkdir -p /lib/modules/$(uname -r) /etc/modules-load.d; touch /lib/modules/$(uname -r)/t_{a,b,c,broken}.ko
  printf '%s\n' t_old t_busy >/run/modules; echo t_old >/etc/modules-load.d/salt_managed.conf
  # Salt chooses its file by whether systemd runs, which in Qubes it always does.
  mkdir -p /run/systemd/system
  mount -t tmpfs stand-in /proc/sys/vm
  for name in new listed active own; do echo 0 >/proc/sys/vm/t_$name; done
  printf '# Mine.\nvm.t_listed = 0\n' >/etc/sysctl.d/99-salt.conf

cases:
  modules:
    sls: |
      one: {kmod.present: [name: t_a]}
      several: {kmod.present: [mods: [t_b, t_c], persist: true]}
      old: {kmod.absent: [name: t_old, persist: true]}
      fails-unknown: {kmod.present: [name: t_none]}
      fails-load: {kmod.present: [name: t_broken]}
      fails-busy: {kmod.absent: [name: t_busy]}
    look: sort /run/modules; sort /etc/modules-load.d/salt_managed.conf
    says:
      fails-unknown: t_none is unavailable
      fails-load: no such device
      fails-busy: in use
    calls:
      - kmod.mod_list
      - kmod.is_loaded t_a
      - kmod.remove t_a
      - kmod.load t_a
      - kmod.check_available t_none

  settings:
    sls: |
      new: {sysctl.present: [name: vm.t_new, value: 1]}
      listed: {sysctl.present: [name: vm.t_listed, value: 2]}
      active: {sysctl.present: [name: vm.t_active, value: 0]}
      own-file: {sysctl.present: [name: vm.t_own, value: 3, config: /etc/sysctl.d/own.conf]}
    look: grep . /proc/sys/vm/*; cd /etc/sysctl.d; grep -sv '^#$\|Kernel sysctl' 99-salt.conf own.conf
    calls:
      - sysctl.get vm.t_new
      - sysctl.assign vm.t_new 5
      - sysctl.persist vm.t_new 6

  unknown-setting:
    sls: |
      fails-unknown: {sysctl.present: [name: vm.t_none, value: 1]}
    look: grep -c t_none /etc/sysctl.d/99-salt.conf
    says:
      fails-unknown: cannot write sysctl vm.t_none
    ours:
      - why: Salt keeps for the next boot a setting that the kernel refused.
        look: "0\n"

  mounts:
    before: |
      mkdir -p /mnt/{source,bound,old,busy/inner,tight,listed}
      for name in old busy tight; do mount -t tmpfs tmpfs /mnt/$name; done
      mkdir /mnt/busy/inner; mount -t tmpfs tmpfs /mnt/busy/inner
      printf '%s\n' '# Mine.' 'tmpfs /mnt/old tmpfs defaults 0 0' '/dev/gone /mnt/gone ext4 defaults 0 0' >/etc/fstab
    sls: |
      new: {mount.mounted: [name: /mnt/new, device: tmpfs, fstype: tmpfs, mkmnt: true, opts: "size=1m,nosuid"]}
      bound: {mount.mounted: [name: /mnt/bound, device: /mnt/source, fstype: none, opts: bind, persist: false]}
      tight: {mount.mounted: [name: /mnt/tight, device: tmpfs, fstype: tmpfs, opts: [noexec]]}
      old: {mount.unmounted: [name: /mnt/old, persist: true]}
      listed: {mount.fstab_present: [name: tmpfs, fs_file: /mnt/listed, fs_vfstype: tmpfs]}
      unlisted: {mount.fstab_absent: [name: /dev/gone, fs_file: /mnt/gone]}
      fails-directory: {mount.mounted: [name: /mnt/none, device: tmpfs, fstype: tmpfs]}
      fails-option: {mount.mounted: [name: /mnt/source, device: tmpfs, fstype: tmpfs, opts: nonsense]}
      fails-busy: {mount.unmounted: [name: /mnt/busy]}
    look: cat /etc/fstab; awk '$2 ~ "^/mnt" { print $2, $4 ~ "noexec", $4 ~ "size=1024k" }' /proc/mounts | sort
    says:
      fails-directory: Mount directory is not present
      fails-option: bad option
      fails-busy: target is busy
    calls:
      - mount.fstab
      - mount.umount /mnt/new
      - mount.is_mounted /mnt/new
      - mount.mount /mnt/new tmpfs fstype=tmpfs
      - mount.is_mounted /mnt/new

  swap:
    before: |
      printf 'Filename Type Size Used Priority\n' >/run/swaps; mount --bind /run/swaps /proc/swaps
      printf '#!/bin/bash\n%s\n' '[ -e "${@: -1}" ] || { echo "cannot open" >&2; exit 1; }; echo "${@: -1} file 1020 0 -2" >>/run/swaps' |
        install /dev/stdin /usr/local/sbin/swapon
      touch /opt/swap /opt/spare
    sls: |
      listed: {mount.swap: [name: /opt/swap]}
      unlisted: {mount.swap: [name: /opt/spare, persist: false]}
      fails-missing: {mount.swap: [name: /opt/none]}
    look: grep swap /etc/fstab
    says:
      fails-missing: cannot open
    calls:
      - mount.swaps
    ours:
      - why: Salt enters in fstab a swap file that cannot be used.
        first fails-missing: [false, {}]
        look: "/opt/swap\t\tnone\tswap\tdefaults\t0 0\n"

  read-only-fstab:
    before: sed -i /swap/d /etc/fstab; mount --bind -o ro /etc/fstab /etc/fstab
    sls: |
      fails-entry: {mount.fstab_present: [name: /dev/new, fs_file: /mnt/later, fs_vfstype: ext4, mount: false]}
      fails-removal: {mount.fstab_absent: [name: tmpfs, fs_file: /mnt/listed]}
    look: cat /etc/fstab
    says:
      fails-entry: /etc/fstab
      fails-removal: /etc/fstab
