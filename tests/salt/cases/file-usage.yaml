# Arguments as real Qubes trees combine them, where no other case does.
_defaults:
  needs: [root, su]
  ignore: [pid]
  run: [state.sls case test=True, state.sls case, state.sls case]

commands:
  files: {salt/who.sh: "#!/bin/sh\nid -un; pwd; echo $A\n"}
  sls: |
    id -un: {cmd.run: [user: daemon]}
    salt://who.sh: {cmd.script: [runas: daemon, env: [A: b]]}
    echo watched: {cmd.watch: [watch: [cmd: id -un]]}
    exit 5: {cmd.watch: [watch: [cmd: id -un]]}
    echo {{ salt['cmd.script']('salt://who.sh', args='x', cwd='/tmp').retcode }} {{ salt['file.file_exists']('/') }}: cmd.run

files:
  files: {salt/tree/sub/file: "a\n", work/to/sub/file: "old\n", work/lines: "a\nb\n", work/commented: "#a\nb\n", work/from: "x\n"}
  sls: |
    @WORK@/to: {file.recurse: [source: "salt://tree", file_mode: '0644', dir_mode: '0755', user: daemon, group: daemon, backup: minion, recurse: [mode]]}
    @WORK@/lines: {file.line: [mode: replace, match: a, content: new, backup: False]}
    @WORK@/commented: {file.uncomment: [regex: a, backup: False]}
    @WORK@/a/copy: {file.copy: [source: "@WORK@/from", user: daemon, group: bin, mode: '0700', makedirs: True]}
    @WORK@/listed: {file.managed: [source: ["salt://tree/sub/file"], mode: 755, replace: True]}
    @WORK@/b/link: {file.symlink: [target: ../from, force: True, user: daemon, group: daemon, makedirs: True]}
