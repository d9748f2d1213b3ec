# The states that the engine brings: test.*, module.*, grains.* and file.accumulated.
_defaults:
  comments: true
  run: [state.sls case test=True, state.sls case]
_thrice: &thrice [state.sls case test=True, state.sls case, state.sls case, grains.item g]

test-states:
  sls: |
    same: test.succeed_without_changes
    changed: test.succeed_with_changes
    failed: test.fail_without_changes
    broke: test.fail_with_changes
    nop: {test.nop: [comment: ignored, anything: 1]}
test-comments:
  sls: |
    a0: {test.succeed_without_changes: [comment: mine]}
    a1: {test.succeed_with_changes: [comment: mine]}
    a2: {test.fail_without_changes: [comment: mine]}
    a3: {test.fail_with_changes: [comment: mine]}
    b: {test.succeed_without_changes: [comment: [two, lines]]}
test-configurable:
  says: careful
  sls: |
    a: {test.configurable_test_state: []}
    b: {test.configurable_test_state: [changes: False]}
    c: {test.configurable_test_state: [result: False, comment: no luck]}
    d: {test.configurable_test_state: [result: False, allow_test_mode_failure: True]}
    e: {test.configurable_test_state: [warnings: careful]}
test-configurable-refuses-nonsense:
  comments: false
  says: maybe
  sls: |
    a: {test.configurable_test_state: [changes: maybe]}
test-notification:
  sls: |
    a: {test.show_notification: [text: hello]}
test-notification-without-text:
  comments: false
  says: "'text' is required"
  sls: |
    a: test.show_notification
test-check-pillar:
  run: 'state.sls case pillar="{n: 1, l: [], m: {k: v}}"'
  sls: |
    a: {test.check_pillar: [present: [n, 'm:k'], integer: n, dictionary: m, listing: l, string: 'm:k']}
    b: {test.check_pillar: [present: absent, boolean: n]}
    c: {test.check_pillar: [integer: n, verbose: True]}
module-new-style:
  sls: |
    a: {module.run: [test.arg: [1, two, k: v]]}
    b: {module.run: [test.true: ]}
module-new-style-several:
  comments: false
  says: Function test.echo, test.echo to be executed.
  sls: |
    a: {module.run: [test.echo: [text: one], 'test.echo:again': [two]]}
module-new-style-failures:
  differs: Salt says "(error message N/A)".
  ours:
    /1/states/2/comment: "'test.kwarg' failed: it returned {'deep': {'retcode': 1}}"
  sls: |
    a: {module.run: [test.false: []]}
    b: {module.run: [test.kwarg: [result: False, comment: why]]}
    c: {module.run: [test.kwarg: [deep: {retcode: 1}]]}
module-new-style-unknown:
  sls: |
    a: {module.run: [no.such: []]}
module-new-style-missing-argument:
  comments: false
  says: text
  sls: |
    a: {module.run: [test.echo: []]}
module-old-style:
  sls: |
    test.true: module.run
    a: {module.run: [name: test.echo, text: hello]}
    b: {module.run: [name: test.false]}
module-old-style-rest-and-keywords:
  sls: |
    a: {module.run: [name: test.arg, args: [1, 2], kwargs: {k: v}]}
module-old-style-reserved-names:
  ignore: [start_time, duration]
  run: state.sls case
  sls: |
    a: {module.run: [name: state.single, m_fun: test.nop, m_name: inner]}
module-old-style-errors:
  comments: false
  says: [Module function no.such is not available, Test Exception]
  sls: |
    no.such: module.run
    a: {module.run: [name: test.echo]}
    b: {module.run: [name: test.exception]}
module-old-style-command:
  sls: |
    a: {module.run: [name: cmd.run, cmd: pwd, cwd: /]}
module-wait:
  sls: |
    changed: test.succeed_with_changes
    same: test.succeed_without_changes
    a: {module.wait: [test.echo: [fired], watch: [changed]]}
    b: {module.wait: [name: test.true, watch: [same]]}
    c: {module.wait: [name: test.true, watch: [changed]]}
module-watch:
  sls: |
    changed: test.succeed_with_changes
    a: {module.watch: [test.echo: [x], watch: [changed]]}
    b: {module.watch: [test.echo: [x]]}
grains-exists:
  files: {etc/grains: "g: {k: v}"}
  sls: |
    g:k: {grains.exists: []}
    g|k: {grains.exists: [delimiter: ',']}
    g,k: {grains.exists: [delimiter: ',']}
    absent: grains.exists
grains-present:
  run: *thrice
  sls: |
    g: {grains.present: [value: v]}
grains-present-changes:
  files: {etc/grains: "g: 1"}
  run: *thrice
  sls: |
    g: {grains.present: [value: 2]}
grains-present-nested:
  run: *thrice
  sls: |
    'g:a:b': {grains.present: [value: [1]]}
grains-present-needs-force-for-a-list:
  files: {etc/grains: "g: [1]"}
  run: *thrice
  sls: |
    g: {grains.present: [value: x]}
grains-present-forced:
  files: {etc/grains: "g: [1]"}
  run: *thrice
  sls: |
    g: {grains.present: [value: x, force: True]}
grains-present-is-seen-by-later-states:
  run: state.sls case
  sls: |
    g: {grains.present: [value: v]}
    a: {test.succeed_without_changes: [comment: '__slot__:salt:grains.get(g)']}
grains-absent:
  files: {etc/grains: "g: v"}
  run: *thrice
  sls: |
    g: {grains.absent: []}
grains-absent-destructive:
  files: {etc/grains: "g: v"}
  run: *thrice
  sls: |
    g: {grains.absent: [destructive: True]}
grains-absent-needs-force-for-a-mapping:
  files: {etc/grains: "g: {k: v}"}
  run: *thrice
  sls: |
    g: {grains.absent: []}
grains-list-present:
  files: {etc/grains: "g: [a, b]"}
  run: *thrice
  sls: |
    g: {grains.list_present: [value: [b, c]]}
grains-list-present-creates:
  run: *thrice
  sls: |
    g: {grains.list_present: [value: a]}
grains-list-present-in-no-list:
  files: {etc/grains: "g: text"}
  run: *thrice
  sls: |
    g: {grains.list_present: [value: a]}
grains-list-absent:
  files: {etc/grains: "g: [a, b]"}
  run: *thrice
  sls: |
    g: {grains.list_absent: [value: [b, c]]}
grains-list-absent-in-no-list:
  files: {etc/grains: "g: text"}
  run: *thrice
  sls: |
    g: {grains.list_absent: [value: a]}
    absent: {grains.list_absent: [value: a]}
grains-append:
  files: {etc/grains: "g: [a]"}
  run: *thrice
  sls: |
    g: {grains.append: [value: b]}
grains-append-converts:
  files: {etc/grains: "g: a"}
  run: *thrice
  sls: |
    g: {grains.append: [value: b, convert: True]}
grains-append-failures:
  files: {etc/grains: "g: a"}
  sls: |
    g: {grains.append: [value: b]}
    absent: {grains.append: [value: b]}
accumulated-reaches-a-template:
  files: {salt/t: "{{ own }} {{ accumulator['hosts'] | join(',') }} {{ accumulator.c[0] }}\n"}
  comments: false
  ignore: changes
  run: [state.sls case test=True, state.sls case, state.sls case]
  sls: |
    target: {file.managed: [name: '@WORK@/f', source: 'salt://t', template: jinja, context: {own: 1}]}
    a: {file.accumulated: [name: hosts, filename: '@WORK@/f', text: [x, y], require_in: [file: target]]}
    b: {file.accumulated: [name: hosts, filename: '@WORK@/f', text: x, require_in: [file: target]]}
    c: {file.accumulated: [filename: '@WORK@/f', text: z, watch_in: [file: target]]}
accumulated-fills-the-block-that-it-names:
  setup: echo start > f
  comments: false
  ignore: changes
  run: [state.sls case test=True, state.sls case, state.sls case]
  sls: |
    one: {file.blockreplace: [name: '@WORK@/f', marker_start: '# 1', marker_end: '# end 1', append_if_not_found: True, backup: False, content: own]}
    two: {file.blockreplace: [name: '@WORK@/f', marker_start: '# 2', marker_end: '# end 2', append_if_not_found: True, backup: False]}
    a: {file.accumulated: [filename: '@WORK@/f', text: [x, y], require_in: [file: one]]}
    b: {file.accumulated: [filename: '@WORK@/f', text: z, require_in: [file: two]]}
accumulated-orphan:
  sls: |
    a: {file.accumulated: [filename: /nowhere, text: x]}
    b: {file.accumulated: [filename: /nowhere, text: , require_in: [test: c]]}
    c: test.nop
