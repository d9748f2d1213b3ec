# Requisites: which states run, in what order, and with what result.
_defaults:
  comments: true
  run: [state.sls case, state.sls case test=True]

require-pulls-forward:
  sls: |
    a: {test.nop: [require: [test: c, test: b]]}
    b: test.nop
    c: test.nop
require-beats-order:
  sls: |
    a: {test.nop: [order: 1, require: [b]]}
    b: {test.nop: [order: last]}
    c: test.nop
require-by-name:
  sls: |
    a: {test.nop: [require: [test: other]]}
    b: {test.nop: [name: other]}
require-bare-name:
  sls: |
    a: {test.nop: [require: [other]]}
    b: {test.nop: [name: other]}
require-with-id-key:
  sls: |
    a: {test.nop: [require: [id: b]]}
    b: test.nop
require-glob:
  sls: |
    a: {test.nop: [require: [test: 'web-*']]}
    db: test.nop
    web-2: test.nop
    web-1: test.nop
require-bare-glob:
  sls: |
    a: {test.nop: [require: ['b?', '[xy]']]}
    y: test.nop
    b1: test.nop
    b12: test.nop
require-all-of-names:
  sls: |
    a: {test.nop: [require: [b]]}
    b: {test.nop: [names: [y, x]]}
require-one-of-names:
  sls: |
    a: {test.nop: [require: [test: x]]}
    b: {test.nop: [names: [y, x]]}
require-all-modules-of-an-id:
  sls: |
    a: {test.nop: [require: [b]]}
    b: {test.nop: [], module.run: [name: test.true]}
require-empty-list:
  sls: |
    a: {test.nop: [require: []]}
require-of-none:
  sls: |
    a: {test.nop: [require: [test: ]]}
failure-spreads:
  sls: |
    failed: test.fail_without_changes
    a: {test.nop: [require: [failed]]}
    b: {test.nop: [require: [a]]}
    c: test.nop
two-failures:
  comments: false
  says: "One or more requisite failed: case.failed, case.other"
  sls: |
    failed: test.fail_without_changes
    other: test.fail_without_changes
    a: {test.nop: [require: [failed, other]]}
require-not-found:
  comments: false
  says: ["The following requisites were not found", "test: databse", "Did you mean 'database'?", "case.sls:1"]
  sls: |
    a: {test.nop: [require: [test: databse]]}
    database: test.nop
    b: {test.nop: [require: [a]]}
require-wrong-module:
  comments: false
  says: "Did you mean 'test: b'?"
  sls: |
    a: {test.nop: [require: [cmd: b]]}
    b: test.nop
not-found-runs-no-other-requisite-early:
  comments: false
  sls: |
    a: {test.nop: [require: [c, absent]]}
    b: test.nop
    c: test.nop
cycle-of-three:
  comments: false
  says: "Recursive requisite found: a needs b needs c needs a"
  sls: |
    a: {test.nop: [require: [b]]}
    b: {test.nop: [require: [c]]}
    c: {test.nop: [require: [a]]}
    d: test.nop
glob-matches-the-state-itself:
  comments: false
  says: Recursive requisite found
  sls: |
    ab: {test.nop: [require: [test: 'a*']]}
_files: &files {salt/web.sls: "include: [db]\nw1: {test.nop: [order: last]}\nw2: test.nop", salt/db.sls: "d: {test.nop: [order: last]}", salt/empty.sls: "", salt/bad.sls: "x: test.fail_without_changes"}
require-sls:
  files: *files
  sls: |
    include: [web]
    a: {test.nop: [order: 1, require: [sls: web]]}
require-sls-misses-what-was-included-earlier:
  files: *files
  sls: |
    include: [db, web]
    a: {test.nop: [order: 1, require: [sls: web]]}
require-sls-glob:
  files: *files
  sls: |
    include: [web]
    a: {test.nop: [order: 1, require: [sls: 'w*']]}
require-empty-sls:
  files: *files
  sls: |
    include: [empty]
    a: {test.nop: [require: [sls: empty]]}
require-failed-sls:
  files: *files
  sls: |
    include: [bad]
    a: {test.nop: [require: [sls: bad]]}
require-sls-that-is-not-included:
  files: *files
  comments: false
  says: "sls: web"
  sls: |
    a: {test.nop: [require: [sls: web]]}
require-in-sls:
  files: *files
  sls: |
    include: [web]
    a: {test.nop: [require_in: [sls: web]]}
require-in:
  sls: |
    a: test.nop
    b: test.nop
    c: {test.nop: [require_in: [test: a, b]]}
require-in-by-name:
  sls: |
    a: {test.nop: [name: x]}
    b: {test.nop: [require_in: [test: x]]}
    c: {test.nop: [require_in: [x]]}
require-in-as-a-mapping:
  sls: |
    a: test.nop
    b: {test.nop: [require_in: {test: a}]}
require-in-bare-unknown-is-ignored:
  says: is ignored
  sls: |
    a: {test.nop: [require_in: [absent]]}
require-in-follows-own-requires:
  sls: |
    a: {test.nop: [require: [c]]}
    b: {test.nop: [require_in: [a]]}
    c: test.nop
require-any:
  sls: |
    failed: test.fail_without_changes
    same: test.succeed_without_changes
    a: {test.nop: [require_any: [failed, same]]}
    b: {test.nop: [require_any: [failed]]}
require-any-runs-all:
  sls: |
    a: {test.nop: [require_any: [b, c]]}
    b: test.nop
    c: test.nop
require-any-of-a-state-that-was-passed-over:
  sls: |
    failed: test.fail_without_changes
    same: test.succeed_without_changes
    idle: {test.nop: [onchanges: [same]]}
    a: {test.nop: [require_any: [failed, idle]]}
require-a-state-that-was-passed-over:
  sls: |
    same: test.succeed_without_changes
    idle: {test.nop: [onchanges: [same]]}
    a: {test.nop: [require: [idle]]}
kinds-are-pulled-in-a-fixed-order:
  sls: |
    a: {test.nop: [onchanges: [b], onfail: [c], watch: [d], require_any: [e], require: [f]]}
    b: test.nop
    c: test.nop
    d: test.nop
    e: test.nop
    f: test.nop
watch:
  sls: |
    same: test.succeed_without_changes
    changed: test.succeed_with_changes
    a: {test.nop: [watch: [changed, same]]}
    b: {test.nop: [watch: [same]]}
watch-a-failure:
  sls: |
    broke: test.fail_with_changes
    a: {test.nop: [watch: [broke]]}
watch-by-a-state-that-changes-itself:
  sls: |
    changed: test.succeed_with_changes
    a: {test.succeed_with_changes: [watch: [changed]]}
watch-reaction-fails:
  sls: |
    changed: test.succeed_with_changes
    a: {test.succeed_without_changes: [watch: [changed], result: False, comment: refused]}
watch-in:
  sls: |
    a: {test.nop: [name: x]}
    changed: {test.succeed_with_changes: [watch_in: [test: a]]}
watch-chain:
  sls: |
    changed: test.succeed_with_changes
    a: {test.nop: [watch: [changed]]}
    b: {test.nop: [watch: [a]]}
watch-any:
  sls: |
    failed: test.fail_without_changes
    changed: test.succeed_with_changes
    same: test.succeed_without_changes
    a: {test.nop: [watch_any: [failed, changed]]}
    b: {test.nop: [watch_any: [failed, same]]}
    c: {test.nop: [watch_any: [failed]]}
watch-sls:
  files: {salt/other.sls: "x: test.succeed_with_changes\ny: test.nop"}
  sls: |
    include: [other]
    a: {test.nop: [watch: [sls: other]]}
watch-without-reaction-is-require:
  sls: |
    a: {grains.exists: [name: id, watch: [changed]]}
    changed: test.succeed_with_changes
    failed: test.fail_without_changes
    b: {grains.exists: [name: id, watch: [failed]]}
watch-is-held-back-by-a-condition:
  sls: |
    changed: test.succeed_with_changes
    a: {test.nop: [watch: [changed], onlyif: 'false']}
watch-runs-a-waiting-command:
  ignore: [pid, cmd]
  comments: false
  sls: |
    changed: test.succeed_with_changes
    same: test.succeed_without_changes
    touch @WORK@/yes: {cmd.wait: [watch: [changed]]}
    touch @WORK@/no: {cmd.wait: [watch: [same]]}
onchanges:
  sls: |
    same: test.succeed_without_changes
    changed: test.succeed_with_changes
    a: {test.nop: [onchanges: [changed]]}
    b: {test.nop: [onchanges: [same]]}
    c: {test.nop: [onchanges: [same, changed]]}
onchanges-of-a-failure:
  sls: |
    failed: test.fail_without_changes
    broke: test.fail_with_changes
    a: {test.nop: [onchanges: [failed]]}
    b: {test.nop: [onchanges: [broke]]}
onchanges-any:
  sls: |
    failed: test.fail_without_changes
    same: test.succeed_without_changes
    changed: test.succeed_with_changes
    a: {test.nop: [onchanges_any: [failed, changed]]}
    b: {test.nop: [onchanges_any: [failed, same]]}
onchanges-in:
  sls: |
    a: test.nop
    b: test.nop
    changed: {test.succeed_with_changes: [onchanges_in: [a]]}
    same: {test.succeed_without_changes: [onchanges_in: [b]]}
onchanges-beats-watch:
  sls: |
    same: test.succeed_without_changes
    changed: test.succeed_with_changes
    a: {test.nop: [onchanges: [same], watch: [changed]]}
    b: {test.nop: [onchanges: [changed], watch: [changed]]}
onchanges-of-an-empty-sls:
  files: *files
  sls: |
    include: [empty]
    a: {test.nop: [onchanges: [sls: empty]]}
failed-require-beats-onchanges:
  sls: |
    same: test.succeed_without_changes
    failed: test.fail_without_changes
    a: {test.nop: [onchanges: [same], require: [failed]]}
onfail:
  sls: |
    same: test.succeed_without_changes
    failed: test.fail_without_changes
    changed: test.succeed_with_changes
    a: {test.nop: [onfail: [failed]]}
    b: {test.nop: [onfail: [same]]}
    c: {test.nop: [onfail: [same, failed]]}
    d: {test.nop: [onfail: [changed]]}
onfail-any:
  sls: |
    same: test.succeed_without_changes
    failed: test.fail_without_changes
    a: {test.nop: [onfail_any: [same, failed]]}
    b: {test.nop: [onfail_any: [same]]}
onfail-all:
  sls: |
    same: test.succeed_without_changes
    failed: test.fail_without_changes
    broke: test.fail_with_changes
    a: {test.nop: [onfail_all: [failed, broke]]}
    b: {test.nop: [onfail_all: [failed, same]]}
onfail-all-pulls-forward:
  differs: Salt does not run a later state first for onfail_all, and reports a cycle
  ours:
    /0/states/1/comment: "Failure!"
    /0/states/1/state: "test_|-failed_|-failed_|-fail_without_changes"
    /0/states/2/comment: "Success!"
    /0/states/2/result: true
    /0/states/2/state: "test_|-a_|-a_|-nop"
    /1/states/1/comment: "If we weren't testing, this would be a failure!"
    /1/states/1/state: "test_|-failed_|-failed_|-fail_without_changes"
    /1/states/2/comment: "Success!"
    /1/states/2/result: true
    /1/states/2/state: "test_|-a_|-a_|-nop"
  sls: |
    z: test.nop
    a: {test.nop: [require: [z], onfail_all: [failed]]}
    failed: test.fail_without_changes
onfail-in:
  sls: |
    a: test.nop
    failed: {test.fail_without_changes: [onfail_in: [a]]}
onfail-with-onchanges:
  sls: |
    same: test.succeed_without_changes
    changed: test.succeed_with_changes
    failed: test.fail_without_changes
    a: {test.nop: [onfail: [same], onchanges: [changed]]}
    b: {test.nop: [onfail: [failed], onchanges: [same]]}
    c: {test.nop: [onfail: [failed], onchanges: [changed]]}
onfail-stop-false-forgives:
  run: state.sls case
  sls: |
    failed: test.fail_without_changes
    a: {test.nop: [onfail: [test: failed], onfail_stop: False]}
onfail-stop-false-with-a-failed-remedy:
  run: state.sls case
  sls: |
    failed: test.fail_without_changes
    a: {test.fail_without_changes: [onfail: [test: failed], onfail_stop: False]}
prereq-target-would-change:
  sls: |
    changed: test.succeed_with_changes
    a: {test.nop: [prereq: [test: changed]]}
prereq-target-would-not-change:
  sls: |
    same: test.succeed_without_changes
    a: {test.succeed_with_changes: [prereq: [test: same]]}
prereq-written-first:
  sls: |
    a: {test.nop: [prereq: [test: changed]]}
    b: test.nop
    changed: test.succeed_with_changes
prereq-of-two:
  sls: |
    same: test.succeed_without_changes
    changed: test.succeed_with_changes
    a: {test.nop: [prereq: [test: same, test: changed]]}
prereq-in:
  sls: |
    a: test.nop
    changed: {test.succeed_with_changes: [prereq_in: [test: a]]}
prereq-shared-by-two:
  sls: |
    a: {test.nop: [prereq: [test: changed]]}
    b: {test.nop: [prereq: [test: changed]]}
    changed: test.succeed_with_changes
prereq-runs-the-requisites-of-its-target:
  sls: |
    a: {test.nop: [prereq: [test: b]]}
    b: {test.succeed_with_changes: [require: [c]]}
    c: test.nop
prereq-chain:
  sls: |
    a: {test.succeed_with_changes: [prereq: [test: b]]}
    b: {test.succeed_with_changes: [prereq: [test: changed]]}
    changed: test.succeed_with_changes
prereq-chain-at-rest:
  sls: |
    a: {test.succeed_with_changes: [prereq: [test: b]]}
    b: {test.succeed_with_changes: [prereq: [test: same]]}
    same: test.succeed_without_changes
prereq-target-that-waits-for-changes:
  sls: |
    a: {test.succeed_with_changes: [prereq: [test: b]]}
    b: {test.succeed_with_changes: [onchanges: [test: same]]}
    same: test.succeed_without_changes
prereq-target-that-was-passed-over:
  differs: Salt reports a cycle where there is none
  ours:
    /0/exit: 0
    /0/states/2/comment: "No changes detected"
    /0/states/2/result: true
    /1/exit: 0
    /1/states/2/comment: "No changes detected"
    /1/states/2/result: true
  says: No changes detected
  sls: |
    same: test.succeed_without_changes
    a: {test.succeed_with_changes: [prereq: [test: b]]}
    b: {test.succeed_with_changes: [onchanges: [test: same]]}
prereq-target-whose-requisite-fails:
  run: state.sls case
  differs: Salt runs the state with the prereq, and reports None for its target
  ours:
    /0/states/1/changes/testing: (absent)
    /0/states/1/comment: "One or more requisite failed: case.failed"
    /0/states/1/result: false
    /0/states/1/state: "test_|-b_|-b_|-succeed_with_changes"
    /0/states/2/comment: "One or more requisite failed: case.b"
    /0/states/2/result: false
    /0/states/2/state: "test_|-a_|-a_|-succeed_with_changes"
  says: ["requisite failed: case.failed", "requisite failed: case.b"]
  sls: |
    a: {test.succeed_with_changes: [prereq: [test: b]]}
    b: {test.succeed_with_changes: [require: [test: failed]]}
    failed: test.fail_without_changes
prereq-sls:
  files: {salt/web.sls: "w: test.succeed_with_changes"}
  sls: |
    include: [web]
    a: {test.succeed_with_changes: [prereq: [sls: web], order: 1]}
prereq-glob:
  sls: |
    a: {test.succeed_with_changes: [prereq: [test: 'c*']]}
    changed: test.succeed_with_changes
globs-by-their-end-and-middle:
  sls: |
    a: {test.nop: [require: [test: '*.conf', test: '*mid*', test: 'x[12]']]}
    other: test.nop
    x3: test.nop
    x2: test.nop
    amidst: test.nop
    two: {test.nop: [name: /etc/2.conf]}
    one.conf: test.nop
globs-in-watch-onchanges-and-onfail:
  sls: |
    a: {test.nop: [watch: [test: 'ch*']]}
    b: {test.nop: [onchanges: ['sa*']]}
    c: {test.nop: [onfail: [test: 'fa*']]}
    changed: test.succeed_with_changes
    same: test.succeed_without_changes
    failed: test.fail_without_changes
sls-in-onchanges-and-onfail:
  files: {salt/good.sls: "g: test.succeed_with_changes", salt/bad.sls: "x: test.fail_without_changes"}
  sls: |
    include: [good, bad]
    a: {test.nop: [onchanges: [sls: good]]}
    b: {test.nop: [onchanges: [sls: bad]]}
    c: {test.nop: [onfail: [sls: good]]}
    d: {test.nop: [onfail: [sls: bad]]}
bare-names-in-the-inverse-requisites:
  sls: |
    a: test.nop
    b: test.nop
    c: test.nop
    changed: {test.succeed_with_changes: [watch_in: [a], onchanges_in: [b], onfail_in: [c]]}
prereq-target-would-fail:
  run: state.sls case
  comments: false
  sls: |
    a: {test.nop: [prereq: [test: failed]]}
    failed: test.fail_without_changes
prereq-that-fails-stops-its-target:
  run: state.sls case
  differs: Salt reports the result of the preview, None, for a target that never ran
  ours:
    /0/states/1/comment: "One or more requisite failed: case.a"
    /0/states/1/result: false
  says: "One or more requisite failed: case.a"
  sls: |
    a: {test.fail_without_changes: [prereq: [test: changed]]}
    changed: test.succeed_with_changes
prereq-foresees-a-reaction:
  sls: |
    a: {test.nop: [prereq: [test: b]]}
    b: {test.nop: [watch: [changed]]}
    changed: test.succeed_with_changes
prereq-not-found:
  comments: false
  says: "test: absent"
  sls: |
    a: {test.nop: [prereq: [test: absent]]}
prereq-around-a-real-change:
  setup: echo old > config
  run: [state.sls case, state.sls case]
  ignore: [pid, diff]
  comments: false
  sls: |
    stop: {cmd.run: [name: "cat @WORK@/config >> @WORK@/log", prereq: [file: config]]}
    config: {file.managed: [name: "@WORK@/config", contents: new]}
listen:
  sls: |
    a: {test.nop: [listen: [test: changed]]}
    changed: test.succeed_with_changes
    same: test.succeed_without_changes
    b: {test.nop: [listen: [test: same]]}
listen-fires-once:
  sls: |
    changed: test.succeed_with_changes
    other: test.succeed_with_changes
    a: {test.nop: [listen: [test: changed, test: other]]}
listen-bare-name:
  sls: |
    a: {test.nop: [listen: [x]]}
    b: {test.succeed_with_changes: [name: x]}
listen-in:
  sls: |
    a: test.nop
    changed: {test.succeed_with_changes: [listen_in: [test: a]]}
    z: test.nop
listen-with-names:
  sls: |
    changed: test.succeed_with_changes
    a: {test.nop: [names: [y, x], listen: [test: changed]]}
listen-to-nothing:
  comments: false
  says: "Referenced state test: absent does not exist"
  sls: |
    a: {test.nop: [listen: [test: absent]]}
listen-in-to-nothing:
  comments: false
  sls: |
    a: {test.succeed_with_changes: [listen_in: [test: absent]]}
    b: {test.nop: [listen_in: [test: other]]}
listen-without-reaction:
  comments: false
  says: grains.mod_watch
  sls: |
    changed: test.succeed_with_changes
    a: {grains.exists: [name: id, listen: [test: changed]]}
listen-keeps-its-conditions:
  sls: |
    changed: test.succeed_with_changes
    a: {test.nop: [listen: [test: changed], unless: 'true']}
listen-fires-after-failhard:
  sls: |
    a: {test.nop: [listen: [test: changed]]}
    changed: test.succeed_with_changes
    b: {test.fail_without_changes: [failhard: True]}
    c: test.nop
a-reaction-hides-no-failure:
  differs: the state stays failed, whatever its reaction does
  ours:
    /0/exit: 2
    /0/states/1/result: false
    /0/states/1/comment: "Failure!\nWatch statement fired."
    /1/exit: 2
    /1/states/1/result: false
    /1/states/1/comment: "If we weren't testing, this would be a failure!\nWatch statement fired."
  sls: |
    a: test.succeed_with_changes
    b: {test.fail_without_changes: [watch: [a]]}

prereq-on-a-directory-and-a-file-that-requires-it:
  run: [state.sls case, state.sls case]
  sls: |
    stop: {test.succeed_with_changes: [prereq: [file: directory, file: text]]}
    directory: {file.directory: [name: "@WORK@/d"]}
    text: {file.managed: [name: "@WORK@/d/f", contents: x, require: [file: directory]]}
