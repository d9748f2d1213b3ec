look: |
  grep -h '^t-' /etc/passwd /etc/group
  # The day of the last change is today's.
  grep '^t-' /etc/shadow | cut -d: -f1,2,4-
  find /home/t-* -maxdepth 0 -printf '%p %U:%G\n' 2>/dev/null

cases:
  groups:
    before: |
      for name in old ids members leaving; do groupadd -g $((2000 + ++n)) t-$name; done
      gpasswd -M user,daemon t-members; gpasswd -M daemon t-leaving
    sls: |
      new: {group.present: [name: t-new, gid: 2100, members: [user]]}
      system: {group.present: [name: t-system, system: true, gid: 432]}
      renumbered: {group.present: [name: t-ids, gid: 2200]}
      replaced: {group.present: [name: t-members, members: [root]]}
      joined: {group.present: [name: t-leaving, addusers: [user], delusers: [daemon]]}
      removed: {group.absent: [name: t-old]}
      kept-member: {group.present: [name: qubes, addusers: [user]]}
      fails-taken: {group.present: [name: t-other, gid: 1000]}
      fails-stranger: {group.present: [name: users, addusers: [nobody-at-all]]}
      fails-both: {group.present: [name: t-other, members: [user], addusers: [root]]}
      fails-primary: {group.absent: [name: user]}
    says:
      fails-taken: already taken by group user
      fails-stranger: "'nobody-at-all' does not exist"
      fails-both: Conflicting options
      fails-primary: cannot remove the primary group
    ours:
      - why: Salt's result for this mistake is None, which fails nothing.
        dry fails-both: [false, {}]
        first fails-both: [false, {}]
        again fails-both: [false, {}]
    calls:
      - group.info t-new
      - group.info t-none
      - group.add t-call gid=2300
      - group.adduser t-call user
      - group.members t-call root,daemon
      - group.deluser t-call root
      - group.chgid t-call 2301
      - group.info t-call
      - group.delete t-call

  new-users:
    sls: |
      plain: {user.present: [name: t-plain, uid: 3001]}
      full:
        user.present:
          - {name: t-full}
          - {uid: 3002}
          - {gid: t-new}
          - {groups: [qubes]}
          - {optional_groups: [users, t-none]}
          - {home: /home/t-elsewhere}
          - {shell: /bin/bash}
          - {fullname: Full Name}
          - {roomnumber: 7}
          - {password: $6$salt$hash}
          - {maxdays: 90}
      member: {user.present: [name: t-member, uid: 3003, groups: [qubes]]}
      homeless: {user.present: [name: t-homeless, uid: 433, system: true, createhome: false]}
      fails-group: {user.present: [name: t-other, groups: [t-none]]}
      fails-taken: {user.present: [name: t-other, uid: 1000]}
    says:
      fails-group: "group(s) are not present: t-none"
      fails-taken: UID 1000 is not unique
    calls:
      - user.info t-full
      - user.info t-none
      - user.list_groups t-full
      - user.primary_group t-full

  changed-users:
    before: |
      for name in groups more moved secret locked gone; do useradd -m -u $((3100 + ++n)) -G users -p '$6$a$old' t-$name; done
    sls: |
      groups: {user.present: [name: t-groups, groups: [qubes], shell: /bin/false, fullname: New Name]}
      more: {user.present: [name: t-more, groups: [qubes], remove_groups: false]}
      moved: {user.present: [name: t-moved, home: /home/t-away, persist_home: true, uid: 3200, allow_uid_change: true]}
      secret: {user.present: [name: t-secret, password: $6$a$new, warndays: 3]}
      locked: {user.present: [name: t-locked, password_lock: true]}
      gone: {user.absent: [name: t-gone, purge: true]}
      kept-password: {user.present: [name: t-full, password: $6$a$other, enforce_password: false]}
      fails-uid: {user.present: [name: t-plain, uid: 3300]}
      fails-running: {user.absent: [name: root]}
    says:
      fails-uid: set allow_uid_change to True
      fails-running: currently used by process
    calls:
      - user.add t-call uid=3400 groups=users
      - user.chshell t-call /bin/bash
      - user.chgroups t-call qubes append=True
      - user.chhome t-call /home/t-called
      - user.chuid t-call 3401
      - user.chgid t-call 100
      - shadow.set_password t-call hash
      - user.info t-call
      - user.delete t-call
