# state.*, test.* and sys.* on the command line.
_defaults:
  comments: true
  files: &tree
    salt/top.sls: "base:\n  '*': [b, a]\n  other: [unused]\nuser:\n  minion: [mine]\n"
    salt/a.sls: "include: [shared]\na: test.succeed_with_changes"
    salt/b.sls: "b1: test.nop\nb2: {test.nop: [require: [b3]]}\nb3: test.nop"
    salt/shared.sls: "shared: test.nop"
    salt/unused.sls: "unused: test.nop"
    user/mine.sls: "mine: test.nop"

highstate: {run: [state.highstate, state.apply, state.highstate test=True, state.highstate True]}
highstate-of-one-environment: {run: state.highstate saltenv=base}
highstate-excludes: {run: ["state.highstate exclude=b,mine", "state.highstate 'exclude=[{id: a}]'"]}
highstate-whitelist: {run: "state.highstate whitelist=a,mine"}
highstate-terse: {run: state.highstate terse=True}
highstate-without-a-match:
  files: {salt/top.sls: "base: {other: [a]}"}
  run: [state.highstate, state.show_top, state.show_lowstate]
highstate-without-a-top: {files: {}, run: state.highstate}
highstate-of-empty-files:
  files: {salt/top.sls: "base: {'*': [a]}", salt/a.sls: ""}
  run: state.highstate
highstate-with-a-glob:
  files: {<<: *tree, salt/top.sls: "base: {'*': ['[ab]']}"}
  run: [state.show_top, state.highstate]
another-top:
  files: {<<: *tree, salt/other.sls: "base: {'*': [unused]}"}
  run: state.top other.sls
show-top: {run: state.show_top}
show-highstate: {run: state.show_highstate}
show-lowstate: {run: state.show_lowstate}
show-states: {run: state.show_states}
show-state-usage: {run: state.show_state_usage}
show-lowstate-of-a-broken-tree:
  files: {salt/top.sls: "base: {'*': [absent]}"}
  run: state.show_lowstate
  differs: Salt prints the errors and exits 0
  ours:
    /0: {exit: 1, error: true}
  says: No matching sls found
sls-several: {run: ["state.sls b,a", "state.apply 'a, b'", "state.sls '[a, b]'"]}
sls-glob: {run: "state.sls 's*'"}
sls-named-twice: {run: "state.sls a,shared,a"}
sls-that-is-a-number: {files: {salt/1.sls: "a: test.nop"}, run: state.sls 1}
sls-in-a-chosen-environment: {run: [state.sls mine saltenv=user, state.sls mine saltenv=base]}
sls-in-the-configured-environment: {config: {saltenv: user}, run: state.sls mine}
sls-is-looked-for-in-user-too:
  run: state.sls mine
  differs: Salt looks only in base
  ours:
    /0: {exit: 0, states: [{changes: {}, comment: "Success!", result: true, state: "test_|-mine_|-mine_|-nop"}]}
  says: test_|-mine_|-mine_|-nop
sls-in-base-wins:
  files: {salt/a.sls: "base: test.nop", user/a.sls: "user: test.nop"}
  run: state.sls a
sls-excludes: {run: state.sls a exclude=shared}
sls-with-pillar:
  files:
    salt/a.sls: "{{ pillar.m.one }}-{{ pillar.m.two }}: test.nop"
    pillar/top.sls: "base: {'*': [p]}"
    pillar/p.sls: "m: {one: 1, two: 2}"
  run: [state.sls a, "state.sls a 'pillar={m: {two: 3}}'"]
pillar-that-is-no-mapping: {run: state.sls a pillar=text, says: must be a mapping}
dry-runs: {run: [state.test a, state.test, state.sls a test=False, state.sls a test=flase, state.sls a Test=True]}
dry-run-by-configuration: {config: {test: true}, run: [state.sls a, state.sls a test=False]}
dry-run-by-pillar: {files: {<<: *tree, pillar/top.sls: "base: {'*': [p]}", pillar/p.sls: "test: True"}, run: state.sls a}
mock-is-refused:
  run: state.sls a mock=True
  differs: not supported
  ours:
    /0: {exit: 1, error: true}
  says: "does not support the argument 'mock'"
queue-is-accepted: {run: state.sls a queue=True concurrent=True}
sls-without-a-name: {run: state.sls, says: Passed invalid arguments}
sls-id: {run: [state.sls_id b2 b, state.sls_id shared a]}
sls-id-not-found: {run: state.sls_id b22 b, says: ["No matches for ID 'b22'", "Did you mean 'b2'?"]}
sls-id-applies-extend:
  files: {salt/a.sls: "a: test.succeed_without_changes\nextend: {a: {test: [comment: extended]}}"}
  run: state.sls_id a a
  differs: Salt drops every extend here
  ours:
    /0/states/0/comment: "extended"
  says: extended
single: {run: [state.single test.succeed_with_changes x comment=hi, state.single test.succeed_with_changes name=x test=True]}
single-that-fails: {run: state.single test.fail_without_changes x}
single-with-a-condition: {run: "state.single test.nop x \"unless='true'\""}
single-unknown: {run: state.single test.nopp x, says: ["Specified state 'test.nopp' was not found", "Did you mean 'test.nop'?"]}
template-str: {run: "state.template_str '{{ 1 + 1 }}x: test.nop'"}
sls-exists: {run: [state.sls_exists a, state.sls_exists absent]}
id-exists: {run: ["state.id_exists b1,b2 b", "state.id_exists b1,a b"]}
template-asks-whether-an-sls-exists:
  files:
    salt/a.sls: "{% for name in ['b', 'absent'] if salt['state.sls_exists'](name) %}{{ name }}-exists: test.nop{% endfor %}"
    salt/b.sls: "b: test.nop"
  run: state.sls a
unknown-function: {run: state.nosuch, says: "'state.nosuch' is not available."}

test-answers: {run: [test.ping, test.true, test.false, test.echo hello, test.outputter 1, test.sleep 0, test.version]}
test-arguments: {run: ["test.arg_clean 1 two '[3]' k=yes", 'test.cross_test test.echo args=[x]']}
test-retcode: {run: [test.retcode, test.retcode 3]}
test-exception: {run: test.exception boom, says: boom}
test-try:
  files: {salt/a.sls: "{{ salt.test.try('test.echo', text='x') }}-{{ salt.test.try('test.exception') }}: test.nop"}
  run: state.sls a
test-assertion: {run: [test.assertion True, test.assertion False]}
test-conf: {config: {test.foo: bar}, run: test.conf_test}
result-false-in-a-return-fails: {run: "test.outputter '{result: False}'"}
sys-lists: {run: [sys.list_state_functions module.run, "sys.list_functions 'test.pin*'", sys.list_modules sys, sys.list_state_modules grains]}
test-argument-types: {run: "test.arg_type 1 1.5 x '[1]' True None", ignore: kwargs}
test-raise-exception: {run: test.raise_exception ValueError boom, says: boom}
test-get-opts:
  config: {colour: red}
  files: {salt/a.sls: "{{ salt.test.get_opts().colour }}: test.nop"}
  run: state.sls a
test-versions:
  run: test.versions_report
  differs: the versions are ours
  ours:
    /0/return: "qubesctl-rs: 0.1.0\nFollows Salt: 3007.16"
  says: "Follows Salt: 3007"
sys-reload-modules: {run: sys.reload_modules}
sys-argspec: {run: sys.argspec test.echo, ignore: defaults}
sys-documentation:
  run: [sys.doc test.ping, sys.state_doc test.nop]
  differs: the texts are ours
  ours:
    /0/return/test.ping: "Answer True, which shows that the machine can be reached.\n\ntest.ping()"
    /1/return/test: (absent)
    /1/return/test.nop: "Do nothing.\n\nArguments: name, comment, result, changes"
  says: [Answer True, Do nothing.]
showing-under-test-is-a-dry-run:
  run: [state.show_low_sls case test=True]
  sls: |
    {% do salt['state.single']('file.touch', '@WORK@/mark') %}
    dry-{{ opts.test }}: test.nop

high: {run: 'state.high ''{"a": {"test": ["succeed_with_changes", {"name": "b"}]}}'''}
low:
  ignore: [start_time, duration, __sls__]
  run: 'state.low ''{"state": "test", "fun": "succeed_with_changes", "name": "a", "__id__": "a"}'''
template:
  files: {work/own.sls: "{{ 'a' }}: test.succeed_with_changes"}
  run: [state.template @WORK@/own.sls, state.template @WORK@/own]
requests:
  comments: false
  ignore: [kwargs, start_time, duration]
  files:
    salt/case.sls: "@WORK@/made: {file.managed: [contents: {{ pillar.word }}]}"
  run:
    - state.check_request
    - "state.request case pillar='{word: kept}'"
    - state.check_request default
    - $ find .. -name 'req_state.p' -printf '%m\n' -o -name state-requests.yaml -printf '%m\n'
    - state.clear_request other
    - state.run_request
    - state.run_request
    - "state.request case name=second pillar='{word: other}'"
    - state.clear_request second
    - state.check_request
