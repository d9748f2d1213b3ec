# What these states must not do, whatever Salt does.
without_salt: Salt follows any link, and gives secrets to programs as arguments.
setup: |
  mkdir -p /usr/local/sbin /opt/roots-own /opt/origin; echo kept >/opt/roots-own/file; : >/etc/fstab
  as_user() { setpriv --reuid user --regid user --clear-groups "$@"; }
  as_user ln -s /opt/roots-own /home/user/link; as_user mkdir -m 700 /home/user/{own,ring}; as_user ln -s own /home/user/own-link
  git -C /opt/origin init -q; git -C /opt/origin -c user.name=n -c user.email=n@example.org commit -qm one --allow-empty
  printf '#!/bin/sh\necho $0\n' >/srv/salt/where.sh
look: ls -A /opt/roots-own; grep -c roots-own /proc/mounts

cases:
  links:
    sls: |
      fails-cwd: {cmd.run: [name: rm file, cwd: /home/user/link]}
      fails-clone: {git.latest: [name: /opt/origin, target: /home/user/link/new]}
      fails-emptying: {git.detached: [name: /opt/origin, rev: HEAD, target: /home/user/link, force_clone: true]}
      fails-mount: {mount.mounted: [name: /home/user/link, device: tmpfs, fstype: tmpfs]}
      fails-bind: {mount.mounted: [name: /home/user/own, device: /home/user/link, fstype: none, opts: bind]}
      fails-home: {user.present: [name: t-new, home: /home/user/link/home]}
      fails-keyring: {gpg.absent: [name: 321336901F28F497, gnupghome: /home/user/link]}
      always-as-user: {cmd.run: [name: cat file, cwd: /home/user/link, runas: user]}
      always-own: {cmd.run: [name: 'test $(pwd) = /home/user/own', cwd: /home/user/own-link]}
    says:
      fails-cwd: /home/user/link
      fails-clone: /home/user/link
      fails-emptying: /home/user/link
      fails-mount: /home/user/link
      fails-bind: /home/user/link
      fails-home: /home/user/link
      fails-keyring: /home/user/link
    ours:
      - why: Root's directory is as it was.
        look: "file\n0\n"

  own-link:
    sls: |
      mount: {mount.mounted: [name: /home/user/own-link, device: tmpfs, fstype: tmpfs, persist: false]}
    look: awk '$2 ~ "^/home/user/" || $2 ~ "^/rw/home/user/" { print $1 }' /proc/mounts
    ours:
      - why: A user's link to their own directory works.
        look: "tmpfs\n"

  places-of-the-user:
    before: |
      touch /home/user/ring/pubring.kbx
      printf '#!/bin/sh\nid -un >>/tmp/gpg-ran-as\n' | install /dev/stdin /usr/local/sbin/gpg
    sls: |
      kept-key: {gpg.absent: [name: 321336901F28F497, gnupghome: /home/user/ring]}
    look: /run/test/qubesctl --dom0-only --out json cmd.script salt://where.sh cwd=/home/user | grep -c /home/user; /run/test/qubesctl --dom0-only state.sls case >/dev/null; sort -u /tmp/gpg-ran-as
    ours:
      - why: The user could swap a script in their directory, and name a program in their gpg.conf.
        look: "0\nuser\n"

  secrets:
    before: |
      for name in git mount; do
        printf '#!/bin/sh\necho "$*" >>/run/arguments; echo "$PASSWD$QUBESCTL_GIT_PASSWORD" >>/run/variables; echo refused >&2; exit 9\n' |
          install /dev/stdin /usr/local/sbin/$name
      done
    sls: |
      fails-git: {git.cloned: [name: "https://me:hunter2@git.invalid/a.git", target: /opt/a]}
      fails-share: {mount.mounted: [name: /mnt, device: //files.invalid/a, fstype: cifs, opts: "username=me,password=hunter3"]}
    look: "[ ! -e /run/arguments ] || { grep -c hunter /run/arguments; sort -u /run/variables; }"
    says:
      fails-git: refused
      fails-share: refused
    ours:
      - why: Anybody can read a command line.
        look: "0\nhunter2\nhunter3\n"

  password-for-the-next-boot:
    sls: |
      share: {mount.fstab_present: [name: //files.invalid/a, fs_file: /media/a, fs_vfstype: cifs, fs_mntops: "username=me,password=hunter3", mount: false]}
    look: cut -f5 /etc/fstab | sed 's/[0-9a-f]*$//'; stat -c %a /etc/fstab.passwords/*; cat /etc/fstab.passwords/*
    ours:
      - why: Anybody can read fstab.
        look: "username=me,credentials=/etc/fstab.passwords/\n600\npassword=hunter3\n"

  password-removed:
    sls: |
      share: {mount.fstab_absent: [name: //files.invalid/a, fs_file: /media/a]}
    look: cat /etc/fstab; ls /etc/fstab.passwords
    ours:
      - why: It goes with its entry.
        look: ""

  looking-first:
    before: rm /usr/local/sbin/mount; mount -t tmpfs old /mnt
    sls: |
      fails-members: {group.present: [name: t-group, members: [nobody-at-all]]}
      fails-hash: {user.present: [name: t-user, password: "a:b"]}
      fails-unlock: {user.present: [name: t-user, password_lock: false]}
      fails-device: {mount.mounted: [name: /mnt, device: /dev/none, fstype: ext4]}
    look: grep -c ^t- /etc/passwd /etc/group; awk '$2 == "/mnt" { print $1 }' /proc/mounts | tail -1
    says:
      fails-members: user 'nobody-at-all' does not exist
      fails-hash: cannot hold a colon
      fails-unlock: no password to unlock
      fails-device: /dev/none does not exist
    ours:
      - why: No account is left half made, and the old file system is still mounted.
        look: "/etc/passwd:0\n/etc/group:0\nold\n"

  earlier-states:
    before: rm /usr/local/sbin/git; git config --system safe.directory '*'; touch /opt/{one,two}
    sls: |
      group: {group.present: [name: t-group]}
      optional: {user.present: [name: user, optional_groups: [t-group], remove_groups: false]}
      account: {user.present: [name: t-user]}
      guarded: {cmd.run: [name: touch done, runas: t-user, unless: test -e done]}
      checkout: {git.latest: [name: /opt/origin, target: /home/t-user/checkout, user: t-user]}
      setting: {git.config_set: [name: a.b, value: c, repo: /home/t-user/checkout, user: t-user]}
      job: {cron.present: [name: "true", user: t-user]}
      offer: {alternatives.install: [name: t-name, link: /opt/name, path: /opt/one, priority: 2]}
      other-offer: {alternatives.install: [name: t-name, link: /opt/name, path: /opt/two, priority: 1]}
      choice: {alternatives.set: [name: t-name, path: /opt/two]}
    look: "true"

  plans:
    before: |
      rm -f /etc/salt/minion; printf 'id: dom0\nfile_client: local\n' >/etc/salt/minion; cd /srv/salt
      echo 'a: {cmd.run: [onlyif: id t-later]}' >alone.sls
      echo 'b: {git.config_set: [name: a.b, value: c, repo: /opt/none]}' >lacking.sls
      printf 't-later: user.present\n%s\n%s\n' "$(cat alone.sls)" "$(cat lacking.sls)" >after.sls
      for name in alone lacking after; do echo $name; /run/test/qubesctl --dom0-only plan $name 2>&1 | grep -o '? [ab]\|1 failing' | xargs; done >/run/plans
    sls: |
      kept-nothing: {test.nop: []}
    look: cat /run/plans
    ours:
      - why: Only an earlier change makes them unknown.
        look: "alone\n\nlacking\n1 failing\nafter\n? a ? b\n"

  another-root:
    before: mkdir -p /opt/jail/{usr,etc,proc,work}; cp -a /bin /lib* /opt/jail; mount --bind /usr /opt/jail/usr; echo 'inner:x:4242:4242::/:/bin/sh' >/opt/jail/etc/passwd; chmod 777 /opt/jail/work
    sls: |
      jailed: {cmd.run: [name: 'echo $(id -u) $(ls -d /proc/self) >made', root: /opt/jail, runas: inner, cwd: /work, creates: /opt/jail/work/made]}
    look: cat /opt/jail/work/made; ls /opt/jail/proc
    ours:
      - why: The user and the directory are the other system's, and its /proc is gone again.
        look: "4242 /proc/self\n"

  rarer-options:
    before: |
      mkdir -p /opt/jail/etc/systemd/system /media/named; printf '[Install]\nWantedBy=a.target\n' >/opt/jail/etc/systemd/system/t.service
      head -c 65536 /dev/zero >/opt/disk; mkswap -q -L spare /opt/disk 2>/dev/null; mount -t tmpfs other-name /media/named; : >/etc/fstab
      echo key >/srv/salt/key
      printf '#!/bin/sh\nwhile [ $1 != -i ]; do shift; done; echo "$(id -un) has the $(cat $2)" >&2; exit 255\n' | install /dev/stdin /usr/local/sbin/ssh
    sls: |
      enabled: {service.enabled: [name: t, root: /opt/jail]}
      by-label: {mount.fstab_present: [name: /opt/disk, fs_file: none, fs_vfstype: swap, mount_by: label]}
      kept-device: {mount.mounted: [name: /media/named, device: tmpfs, fstype: tmpfs, persist: false, device_name_regex: [other-]]}
      fails-ssh: {git.latest: [name: "ssh://git@git.invalid/a", target: /home/user/a, user: user, identity: "salt://key"]}
    look: ls /opt/jail/etc/systemd/system/a.target.wants 2>/dev/null; cut -f1 /etc/fstab
    says:
      fails-ssh: user has the key
    ours:
      - why: The unit is enabled in the other system, and the device goes by its label.
        look: "t.service\nLABEL=spare\n"
