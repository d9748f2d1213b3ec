# The arguments that every state takes.
_defaults:
  comments: true

onlyif:
  sls: |
    a1: {test.succeed_with_changes: [onlyif: 'true']}
    a2: {test.succeed_with_changes: [onlyif: 'false']}
    a3: {test.succeed_with_changes: [onlyif: exit 3]}
onlyif-needs-all:
  sls: |
    a1: {test.succeed_with_changes: [onlyif: ['true', 'true']]}
    a2: {test.succeed_with_changes: [onlyif: ['true', 'false', touch @WORK@/never]]}
onlyif-uses-a-shell:
  sls: |
    a: {test.succeed_with_changes: [onlyif: 'echo x | grep -q x && test -d $HOME']}
onlyif-runs-in-a-dry-run:
  run: state.sls case test=True
  sls: |
    a1: {test.succeed_with_changes: [onlyif: touch @WORK@/ran]}
    a2: {test.succeed_with_changes: [onlyif: 'false']}
conditions-that-are-booleans:
  sls: |
    a1: {test.succeed_with_changes: [onlyif: False]}
    a2: {test.succeed_with_changes: [onlyif: True]}
    a3: {test.succeed_with_changes: [unless: True]}
    a4: {test.succeed_with_changes: [unless: False]}
unless:
  sls: |
    a1: {test.succeed_with_changes: [unless: 'true']}
    a2: {test.succeed_with_changes: [unless: 'false']}
unless-needs-all:
  sls: |
    a1: {test.succeed_with_changes: [unless: ['true', 'true']]}
    a2: {test.succeed_with_changes: [unless: ['true', 'false']]}
    a3: {test.succeed_with_changes: [unless: ['false', touch @WORK@/never]]}
all-conditions-are-evaluated:
  sls: |
    a1: {test.succeed_with_changes: [onlyif: 'false', unless: touch @WORK@/ran]}
    a2: {test.succeed_with_changes: [onlyif: 'true', unless: 'false', creates: /nowhere]}
    a3: {test.succeed_with_changes: [onlyif: 'true', creates: /]}
conditions-take-cwd-and-env:
  setup: mkdir sub; touch sub/marker
  sls: |
    a1: {test.succeed_with_changes: [onlyif: test -e marker, cwd: '@WORK@/sub']}
    a2: {test.succeed_with_changes: [onlyif: test "$A" = b, env: {A: b}]}
    a3: {test.succeed_with_changes: [onlyif: test -e marker, cwd: '@WORK@/sub', cmd_opts_exclude: [cwd]]}
conditions-take-success-retcodes:
  sls: |
    a: {test.succeed_with_changes: [onlyif: exit 3, success_retcodes: [3]]}
condition-that-cannot-start:
  differs: Salt runs nothing and reports success.
  ours:
    /0/exit: 2
    /0/states/0/result: false
    /0/states/0/comment: "The condition 'true' could not be run: Specified cwd '/nowhere' either not absolute or does not exist"
    /0/states/1/result: false
    /0/states/1/comment: "The condition 'false' could not be run: Specified cwd '/nowhere' either not absolute or does not exist"
  says: could not be run
  sls: |
    a1: {test.succeed_with_changes: [onlyif: 'true', cwd: /nowhere]}
    a2: {test.succeed_with_changes: [unless: 'false', cwd: /nowhere]}
conditions-that-are-functions:
  sls: |
    a1: {test.succeed_with_changes: [onlyif: [fun: test.true]]}
    a2: {test.succeed_with_changes: [onlyif: [fun: test.false]]}
    a3: {test.succeed_with_changes: [unless: [{fun: test.echo, args: [x]}]]}
    a4: {test.succeed_with_changes: [unless: [{fun: test.echo, text: ''}]]}
condition-picks-from-the-return:
  sls: |
    a1: {test.succeed_with_changes: [onlyif: [{fun: test.kwarg, k: {deep: 1}, get_return: 'k:deep'}]]}
    a2: {test.succeed_with_changes: [onlyif: [{fun: test.kwarg, k: 1, get_return: other}]]}
condition-with-an-unknown-function:
  comments: false
  says: no.such
  sls: |
    a: {test.succeed_with_changes: [onlyif: [fun: no.such]]}
creates:
  setup: touch file; ln -s absent dangling
  sls: |
    a1: {test.succeed_with_changes: [creates: '@WORK@/file']}
    a2: {test.succeed_with_changes: [creates: '@WORK@']}
    a3: {test.succeed_with_changes: [creates: '@WORK@/absent']}
    a4: {test.succeed_with_changes: [creates: '@WORK@/dangling']}
    a5: {test.succeed_with_changes: [creates: /dev/null]}
creates-needs-all:
  setup: touch file
  sls: |
    a1: {test.succeed_with_changes: [creates: ['@WORK@/file', /]]}
    a2: {test.succeed_with_changes: [creates: ['@WORK@/file', /nowhere]]}
creates-settles-a-command:
  run: [state.sls case, state.sls case]
  ignore: pid
  comments: false
  sls: |
    touch @WORK@/made: {cmd.run: [creates: '@WORK@/made']}
check-cmd:
  sls: |
    a: {test.succeed_with_changes: [check_cmd: ['true', 'false']]}
    b: {test.fail_without_changes: [check_cmd: 'true']}
  differs: a state that could not do its work stays failed
  ours:
    /0/states/1/result: false
    /0/states/1/comment: Failure!
check-cmd-runs-after-a-condition-and-in-a-dry-run:
  run: [state.sls case, state.sls case test=True]
  sls: |
    a: {test.nop: [check_cmd: ['false'], unless: 'true']}
    b: {test.succeed_with_changes: [check_cmd: ['true']]}
check-cmd-hides-no-failure:
  sls: "a: {test.fail_without_changes: [check_cmd: ['true']]}"
  differs: a state that could not do its work stays failed
  ours:
    /0/exit: 2
    /0/states/0/result: false
    /0/states/0/comment: Failure!
check-cmd-hides-no-pending-work:
  run: [state.sls case test=True]
  says: ['"result": null']
  sls: "test.ping: {module.run: [check_cmd: ['true']]}"
  differs: the result stays None, or `plan` would find nothing to do
  ours:
    /0/states/0/comment: "Module function test.ping is set to execute"
    /0/states/0/result: null
failhard:
  run: [state.sls case, state.sls case test=True]
  sls: |
    a: test.nop
    b: {test.fail_without_changes: [failhard: True]}
    c: test.nop
failhard-in-a-requisite:
  sls: |
    a: {test.nop: [require: [b]]}
    b: {test.fail_without_changes: [failhard: True]}
    c: test.nop
failhard-through-a-requisite:
  sls: |
    failed: test.fail_without_changes
    a: {test.nop: [require: [failed], failhard: True]}
    c: test.nop
failhard-in-the-configuration:
  config: {failhard: true}
  sls: |
    a: {test.fail_without_changes: [failhard: False]}
    failed: test.fail_without_changes
    c: test.nop
retry-gives-up:
  sls: |
    a: {test.fail_without_changes: [retry: {attempts: 3, interval: 0}]}
retry-stops-at-success:
  ignore: pid
  comments: false
  says: "Attempt 1"
  sls: |
    count: {cmd.run: [name: 'echo x >> @WORK@/n; test $(wc -l < @WORK@/n) = 2', retry: {attempts: 5, interval: 0}]}
retry-until-failure:
  sls: |
    a: {test.nop: [retry: {attempts: 2, interval: 0, until: False}]}
retry-off:
  sls: |
    a: {test.fail_without_changes: [retry: False]}
    b: {test.nop: [retry: True]}
retry-in-a-dry-run:
  run: state.sls case test=True
  sls: |
    a: {test.succeed_with_changes: [retry: True]}
    b: {test.nop: [retry: {attempts: 4, interval: soon, splay: 2}]}
umask:
  ignore: [pid, changes]
  comments: false
  sls: |
    a: {cmd.run: [name: touch @WORK@/a, umask: '077']}
    b: {cmd.run: [name: touch @WORK@/b]}
    c: {file.directory: [name: '@WORK@/c', umask: 27]}
    d: {file.managed: [name: '@WORK@/d', contents: x, umask: 77]}
umask-that-is-not-octal:
  comments: false
  says: "Invalid umask: 99"
  sls: |
    a: {test.nop: [umask: 99]}
runas:
  needs: root
  ignore: pid
  comments: false
  sls: |
    a: {cmd.run: [name: id -un, runas: daemon, shell: /bin/sh, cwd: /]}
    b: {test.succeed_with_changes: [onlyif: 'test $(id -un) = daemon', runas: daemon, cwd: /]}
runas-reaches-the-commands-of-any-state:
  needs: root
  sls: |
    a: {module.run: [runas: daemon, cmd.run: [id -un, cwd: /]]}
    b: {module.run: [cmd.run: [id -un]]}
umask-reaches-the-functions-of-module-run:
  sls: |
    a: {module.run: [umask: '077', cmd.run: [touch @WORK@/a]]}
    b: {module.run: [cmd.run: [touch @WORK@/b]]}
parallel-is-accepted:
  sls: |
    a: {test.succeed_with_changes: [parallel: True]}
    b: {test.nop: [require: [a]]}
loader-and-event-options-are-accepted:
  sls: |
    a: {test.succeed_with_changes: [reload_modules: True, fire_event: True, aggregate: False, reload_pillar: True, reload_grains: True]}
saltenv:
  files: {salt/text: base, user/text: user}
  ignore: changes
  comments: false
  sls: |
    a: {file.managed: [name: '@WORK@/a', source: 'salt://text', saltenv: user]}
slot:
  sls: |
    a: {test.succeed_without_changes: [comment: '__slot__:salt:test.echo(hello)']}
    b: {test.succeed_without_changes: [name: '__slot__:salt:test.echo(text="two words")']}
slot-picks-and-appends:
  sls: |
    a: {test.succeed_without_changes: [comment: '__slot__:salt:test.arg(x, y, k=v).kwargs.k ~ /tail']}
    b: {test.succeed_without_changes: [comment: '__slot__:salt:test.arg(k=y).kwargs.k ~ " z"']}
slot-inside-lists-and-mappings:
  sls: |
    a: {module.run: [test.arg: ['__slot__:salt:test.echo(1)', k: '__slot__:salt:test.true()']]}
slot-is-filled-when-its-state-runs:
  ignore: pid
  sls: |
    a: {cmd.run: [name: echo late > @WORK@/f]}
    b: {test.succeed_without_changes: [comment: '__slot__:salt:cmd.run("cat @WORK@/f")']}
slot-with-an-unknown-function:
  differs: Salt passes the text of the slot on as if it were the value
  ours:
    /0/exit: 2
    /0/states/0/comment: "Cannot fill the slot '__slot__:salt:no.such()': 'no.such' is not available."
    /0/states/0/result: false
  says: Cannot fill the slot
  sls: |
    a: {test.succeed_without_changes: [comment: '__slot__:salt:no.such()']}
near-miss-of-an-argument-fails:
  differs: A near miss of an argument that is not given fails the state.
  ours:
    /0/exit: 2
    /0/states/0/result: false
    /0/states/0/comment: "'coment' is not an argument of test.succeed_without_changes. Did you mean 'comment'?\n  at @ROOT@/salt/case.sls:1\n> 1 | a: {test.succeed_without_changes: [coment: x]}"
  says: ["'coment' is not an argument of test.succeed_without_changes", "Did you mean 'comment'?"]
  sls: |
    a: {test.succeed_without_changes: [coment: x]}
unknown-argument-never-fails:
  differs: Salt fails the few states that take no further arguments
  ours:
    /0: {exit: 0, states: [{changes: {}, comment: "Grain exists", result: true, state: "grains_|-a_|-id_|-exists"}]}
  says: "'colour' is not an argument"
  sls: |
    a: {grains.exists: [name: id, colour: red]}
unsupported-argument-fails:
  differs: an argument that we do not honour is never ignored
  ours:
    /0/exit: 2
    /0/states/0/comment: "The argument 'runas_password' of test.nop is not supported: it is for Windows\n  at @ROOT@/salt/case.sls:1\n> 1 | a: {test.nop: [runas_password: x]}"
    /0/states/0/result: false
  says: "'runas_password' of test.nop is not supported"
  sls: |
    a: {test.nop: [runas_password: x]}
