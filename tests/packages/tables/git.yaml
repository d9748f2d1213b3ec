# What needs a second user. tests/salt/cases/git.yaml has the rest.
setup: |
  git config --system safe.directory '*'; git config --system protocol.file.allow always
  export GIT_{AUTHOR,COMMITTER}_{NAME=n,EMAIL=n@example.org,DATE=2020-01-01T00:00:00Z}
  for name in part whole; do git init -qb main /opt/$name; echo $name >/opt/$name/file; git -C /opt/$name add .; git -C /opt/$name commit -qm one; done
  cd /opt/whole; git submodule -q add /opt/part part; git commit -qm two
look: cd /home/user; find latest cloned -name .git -prune -o -printf '%p %u\n' 2>/dev/null | sort; cat .gitconfig; grep -s name cloned/.git/config

cases:
  as-a-user:
    sls: |
      latest: {git.latest: [name: /opt/whole, target: /home/user/latest, user: user, force_fetch: true, submodules: true, rev: main]}
      cloned: {git.cloned: [name: /opt/part, target: /home/user/cloned, user: user]}
      global: {git.config_set: [name: user.email, value: user@example.org, global: true, user: user]}
      fails-latest: {git.latest: [name: /opt/part, target: /opt/forbidden, user: user]}
      fails-cloned: {git.cloned: [name: /opt/none, target: /home/user/none, user: user]}
      fails-setting: {git.config_set: [name: user.name, value: User, repo: /opt/part, user: user]}
    says:
      fails-latest: Permission denied
      fails-cloned: does not exist
      fails-setting: Permission denied

  in-a-repository:
    sls: |
      local: {git.config_set: [name: user.name, value: User, repo: /home/user/cloned, user: user]}
      detached: {git.detached: [name: /opt/part, target: /home/user/detached, rev: main, user: user]}
      unset: {git.config_unset: [name: core.filemode, repo: /home/user/cloned, user: user]}
      fails-unset: {git.config_unset: [name: core.filemode, repo: /opt/part, user: user]}
      fails-detached: {git.detached: [name: /opt/part, target: /opt/forbidden, rev: main, user: user]}
    says:
      fails-unset: Permission denied
      fails-detached: Permission denied
    ours:
      - why: The dry run lists the clone, as that of git.latest does.
        dry detached: [null, {new: /opt/part => /home/user/detached}]
        dry fails-detached: [null, {new: /opt/part => /opt/forbidden}]
      - why: Salt removes the key, and then fails as it looks for what is left of it.
        first unset: [true, {core.filemode: ["true"]}]
