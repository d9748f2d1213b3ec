# salt.state, which without a master is a run within the run.
_defaults:
  files:
    salt/top.sls: "base: {'*': [quiet]}"
    salt/other.top: "base: {'*': [write]}"
    salt/write.sls: |
      @WORK@/{{ pillar.get('file', 'plain') }}: {file.managed: [contents: text]}
    salt/seen: "{{ pillar.get('file', 'no file') }}\n"
    salt/quiet.sls: "quiet: test.succeed_without_changes"
    salt/fails.sls: "fails: test.fail_without_changes"
    salt/empty.sls: ""
    user/mine.sls: "mine: test.succeed_with_changes"
  ignore: [duration, start_time, comment]
  run: [state.sls case test=True, state.sls case, state.sls case]

named:
  sls: |
    one: {salt.state: [tgt: minion, sls: write]}
    after-a-change: {test.succeed_with_changes: [onchanges: [salt: one]]}
    two: {salt.state: [tgt: '*', sls: [mine], saltenv: user]}
    less: {salt.state: [tgt: '*', sls: [quiet, fails], exclude: fails]}
tops:
  sls: |
    all: {salt.state: [tgt: minion, highstate: True]}
    other: {salt.state: [tgt: minion, top: other.top]}
another-target-is-this-machine:
  sls: |
    one: {salt.state: [tgt: work, sls: write]}
  says: "'tgt: work' has no effect"
own-pillar:
  sls: |
    one: {salt.state: [tgt: minion, sls: write, pillar: {file: chosen}]}
    @WORK@/seen: {file.managed: [source: salt://seen, template: jinja]}
  run: state.sls case
own-dry-run:
  sls: |
    one: {salt.state: [tgt: minion, sls: write, test: True]}
  run: state.sls case
failures:
  sls: |
    fails: {salt.state: [tgt: minion, sls: fails]}
    allowed: {salt.state: [tgt: minion, sls: fails, allow_fail: 1]}
    excused: {salt.state: [tgt: minion, sls: fails, fail_minions: 'a, minion']}
    nothing: {salt.state: [tgt: minion]}
    no-target: {salt.state: [sls: quiet]}
missing-sls:
  ignore: [ret]
  sls: |
    one: {salt.state: [tgt: minion, sls: nosuch]}
  says: No matching sls found for 'nosuch'
empty-sls:
  sls: |
    one: {salt.state: [tgt: minion, sls: empty]}
  differs: An SLS that renders to nothing is no failure.
  ours:
    /0/exit: 0
    /0/states/0/changes/out: (absent)
    /0/states/0/changes/ret: (absent)
    /0/states/0/result: true
    /1/exit: 0
    /1/states/0/changes/out: (absent)
    /1/states/0/changes/ret: (absent)
    /1/states/0/result: true
    /2/exit: 0
    /2/states/0/changes/out: (absent)
    /2/states/0/changes/ret: (absent)
    /2/states/0/result: true
no-way-out-of-a-dry-run:
  sls: |
    one: {salt.state: [tgt: minion, sls: write, test: False]}
  run: [state.sls case test=True, $ test ! -e plain]
  differs: Salt writes the file.
  ours:
    /0/files: (absent)
    /0/states/0/changes/ret/minion/file_|-@WORK@~1plain_|-@WORK@~1plain_|-managed/changes/diff: (absent)
    /0/states/0/changes/ret/minion/file_|-@WORK@~1plain_|-@WORK@~1plain_|-managed/changes/newfile: "@WORK@/plain"
    /0/states/0/changes/ret/minion/file_|-@WORK@~1plain_|-@WORK@~1plain_|-managed/result: null
    /1/exit: 0
