_defaults:
  needs: [root, ssh-keygen]
  run: [state.sls case test=True, state.sls case, state.sls case, state.sls case test=True]
  files:
    salt/keys.jinja: |
      {% set a = 'AAAAC3NzaC1lZDI1NTE5AAAAIAEBAQEBAQEBAQEBAQEBAQEBAQEBAQEBAQEBAQEBAQEB' %}
      {% set b = 'AAAAC3NzaC1lZDI1NTE5AAAAIAICAgICAgICAgICAgICAgICAgICAgICAgICAgICAgIC' %}
      {% set c = 'AAAAC3NzaC1lZDI1NTE5AAAAIAMDAwMDAwMDAwMDAwMDAwMDAwMDAwMDAwMDAwMDAwMD' %}
    salt/team.pub: |
      ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIAICAgICAgICAgICAgICAgICAgICAgICAgICAgICAgIC second
      no-pty ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIAMDAwMDAwMDAwMDAwMDAwMDAwMDAwMDAwMDAwMDAwMD third
    work/authorized: |
      # mine
      ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIAEBAQEBAQEBAQEBAQEBAQEBAQEBAQEBAQEBAQEBAQEB first
    work/known: |
      old.test ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIAEBAQEBAQEBAQEBAQEBAQEBAQEBAQEBAQEBAQEBAQEB
    # Stands in for the hosts, so that none is asked.
    bin/ssh-keyscan: |
      #!/bin/sh
      case "$*" in *scanned.test) echo scanned.test ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIAICAgICAgICAgICAgICAgICAgICAgICAgICAgICAgIC;; esac

auth-present:
  comments: true
  sls: |
    {% from 'keys.jinja' import a, b, c %}
    {{ a }}: {ssh_auth.present: [user: root, config: "@WORK@/authorized", enc: ed25519, comment: renamed]}
    {{ b }}: {ssh_auth.present: [user: root, config: "@WORK@/authorized", enc: ssh-ed25519, options: [no-pty, 'from="192.0.2.1"']]}
    no-pty ssh-ed25519 {{ c }} third: {ssh_auth.present: [user: daemon, config: "@WORK@/%u/keys"]}

auth-from-a-source:
  run: [state.sls case test=True, state.sls case, state.sls case, state.sls gone test=True]
  setup: |
    echo 'team: {ssh_auth.absent: [user: root, config: "@WORK@/authorized", source: "salt://team.pub"]}' > ../salt/gone.sls
  sls: |
    team: {ssh_auth.present: [user: root, config: "@WORK@/authorized", source: "salt://team.pub"]}

auth-absent:
  comments: true
  sls: |
    {% from 'keys.jinja' import a, b %}
    {{ a }}: {ssh_auth.absent: [user: root, config: "@WORK@/authorized", enc: ed25519]}
    ssh-ed25519 {{ b }}: {ssh_auth.absent: [user: root, config: "@WORK@/authorized"]}

auth-manage:
  sls: |
    {% from 'keys.jinja' import b, c %}
    keys: {ssh_auth.manage: [user: root, config: "@WORK@/authorized", ssh_keys: [ssh-ed25519 {{ b }} second, ssh-ed25519 {{ c }}]]}

auth-failures:
  run: [state.sls case]
  says: [Invalid public ssh key, "User 'no-such-user' does not exist"]
  sls: |
    {% from 'keys.jinja' import a %}
    x: {ssh_auth.present: [user: root, config: "@WORK@/authorized"]}
    {{ a }}: {ssh_auth.present: [user: no-such-user, config: "@WORK@/authorized"]}
    source: {ssh_auth.present: [user: root, config: "@WORK@/authorized", source: "salt://nothing"]}
    absent: {ssh_auth.absent: [name: {{ a }}, config: "@WORK@/authorized"]}
    manage: {ssh_auth.manage: [user: root, config: "@WORK@/authorized", ssh_keys: [ssh-ed25519 {{ a }} first, x]]}

auth-mistyped-key-locks-nobody-out:
  differs: Salt removes the old keys before it finds that the new one is invalid.
  ours:
    /0/files: (absent)
    /0/states/0/changes/AAAAC3NzaC1lZDI1NTE5AAAAIAEBAQEBAQEBAQEBAQEBAQEBAQEBAQEBAQEBAQEBAQEB: (absent)
    /1/exit: 0
    /1/text: "ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIAEBAQEBAQEBAQEBAQEBAQEBAQEBAQEBAQEBAQEBAQEB first\n"
  run: [state.sls case, $ grep first authorized]
  says: [Invalid public ssh key]
  sls: |
    keys: {ssh_auth.manage: [user: root, config: "@WORK@/authorized", ssh_keys: [x]]}

auth-functions:
  run:
    - ssh.auth_keys root config=@WORK@/authorized
    - ssh.check_key root AAAAC3NzaC1lZDI1NTE5AAAAIAEBAQEBAQEBAQEBAQEBAQEBAQEBAQEBAQEBAQEBAQEB ssh-ed25519 other [] config=@WORK@/authorized
    - ssh.set_auth_key root AAAAC3NzaC1lZDI1NTE5AAAAIAICAgICAgICAgICAgICAgICAgICAgICAgICAgICAgIC enc=ed25519 comment=second config=@WORK@/authorized
    - ssh.rm_auth_key root AAAAC3NzaC1lZDI1NTE5AAAAIAEBAQEBAQEBAQEBAQEBAQEBAQEBAQEBAQEBAQEBAQEB config=@WORK@/authorized

known-present:
  ignore: [known.old]
  sls: |
    {% from 'keys.jinja' import b, c %}
    old.test: {ssh_known_hosts.present: [config: "@WORK@/known", key: {{ c }}, enc: ssh-ed25519, hash_known_hosts: False]}
    port.test: {ssh_known_hosts.present: [config: "@WORK@/known", key: {{ b }}, enc: ssh-ed25519, port: 2222, hash_known_hosts: False]}
    scanned.test:
      ssh_known_hosts.present:
        - config: "@WORK@/known"
        - fingerprint: "6d:aa:89:41:c5:43:13:07:8a:9b:0d:4e:89:9c:46:a2:80:86:d8:c1:b1:62:dc:2c:41:0c:f3:3a:cb:71:9a:20"
        - hash_known_hosts: False

known-hashed:
  ignore: [files]
  run: [state.sls case, state.sls case, "$ grep -c '^|1|' hashed; ssh-keygen -F new.test -f hashed | grep -o 'ssh-ed.*'"]
  sls: |
    {% from 'keys.jinja' import b %}
    new.test: {ssh_known_hosts.present: [config: "@WORK@/hashed", key: {{ b }}, enc: ssh-ed25519]}

known-absent:
  ignore: [known.old]
  sls: |
    old.test: {ssh_known_hosts.absent: [config: "@WORK@/known"]}
    never.test: {ssh_known_hosts.absent: [config: "@WORK@/known"]}

known-failures:
  comments: true
  run: [state.sls case]
  sls: |
    scanned.test: {ssh_known_hosts.present: [config: "@WORK@/known", fingerprint: "00:11"]}
    silent.test: {ssh_known_hosts.present: [config: "@WORK@/known"]}
    relative.test: {ssh_known_hosts.absent: [config: known]}

known-functions:
  ignore: [known.old, comment]
  run:
    - ssh.get_known_host_entries root old.test config=@WORK@/known
    - ssh.recv_known_host_entries scanned.test hash_known_hosts=False
    - ssh.check_known_host root old.test key=AAAAC3NzaC1lZDI1NTE5AAAAIAICAgICAgICAgICAgICAgICAgICAgICAgICAgICAgIC config=@WORK@/known
    - ssh.set_known_host root scanned.test config=@WORK@/known hash_known_hosts=False
    - ssh.rm_known_host root old.test config=@WORK@/known
