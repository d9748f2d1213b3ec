# From SLS files to ordered states.
_defaults:
  comments: true
  run: [state.show_sls case, state.show_low_sls case, state.sls case]

_highstate: &highstate
  run: [state.show_highstate, state.show_lowstate, state.highstate]
_top: &top
  salt/top.sls: "base: {'*': [case]}"
_base: &base
  salt/top.sls: "base: {'*': [case]}"
  salt/base.sls: |
    one:
      test.succeed_without_changes:
        - name: first
        - comment: from base
        - require: [test: two]
    two: test.nop
    three: test.nop

declaration-forms:
  sls: |
    short: test.nop
    dotted:
      test.nop: []
    listed:
      test:
        - nop
        - name: other
    function-last:
      test:
        - name: late
        - succeed_without_changes
empty-id-body:
  sls: "nothing: {}\nsomething: test.nop"
plain-modules-come-before-dotted:
  run: [state.show_sls case, state.show_low_sls case]
  sls: |
    both:
      pkg.installed: []
      service: [running]
      file.absent: [name: /nowhere]
several-keys-in-one-argument:
  sls: "a: {test.succeed_without_changes: [{name: b, comment: hello}]}"
repeated-argument-last-wins:
  sls: "a: {test.succeed_without_changes: [comment: one, comment: two]}"
name-that-is-no-text-is-the-id:
  sls: "a: {test.nop: [name: 12]}\nb: {test.nop: [name: ]}"
state-and-fun-are-no-arguments:
  sls: "a: {test.nop: [state: cmd, fun: run]}"
id-with-odd-characters:
  sls: "'a b/c.d:é': test.nop\n'12': test.nop"
dunder-id-is-skipped:
  run: state.sls case
  sls: "__hidden: test.fail_without_changes\na: test.nop"
misindented-require-is-ignored:
  says: "'require' is ignored"
  sls: |
    a:
      test.nop: []
      require:
        - test: b
    b: test.nop
empty-sls:
  sls: "# nothing\n"
  run: [state.show_sls case, state.show_low_sls case]
running-an-empty-sls:
  sls: "# nothing\n"
  run: state.sls case
  differs: Salt exits 2 although nothing failed
  ours:
    /0/exit: 0
  says: '"local": {}'
proxy-is-always-defined:
  sls: "a: {test.succeed_without_changes: [comment: '{{ proxy == \"cacher\" }} {{ proxy is defined }}']}"

names:
  sls: "a: {test.nop: [names: [z, y, x]]}\nb: test.nop"
names-repeated:
  sls: "a: {test.nop: [names: [x, y, x]]}"
names-with-own-arguments:
  sls: |
    a:
      test.succeed_without_changes:
        - comment: shared
        - names:
          - x
          - y:
            - comment: own
          - z:
            - order: 1
names-empty:
  sls: "a: {test.nop: [names: [], name: b]}"
names-beat-name:
  sls: "a: {test.nop: [name: b, names: [c, d]]}"
names-with-a-number:
  comments: false
  says: is not formed as a string, but is a int
  sls: "a: {test.nop: [names: [1, x]]}"
names-ordered-last:
  sls: "a: {test.nop: [names: [y, x], order: last]}\nb: test.nop"

order-numbers:
  sls: "a: test.nop\nb: {test.nop: [order: 2]}\nc: {test.nop: [order: 1]}\nd: {test.nop: [order: 20000]}"
order-first-and-last:
  sls: "a: {test.nop: [order: last]}\nb: {test.nop: [order: 1]}\nc: {test.nop: [order: first]}\nd: test.nop"
order-negative:
  sls: "a: {test.nop: [order: -1]}\nb: {test.nop: [order: last]}\nc: {test.nop: [order: -5]}\nd: test.nop"
order-ties-go-by-name:
  sls: "b: {test.nop: [order: 1]}\nz: {test.nop: [order: 1, name: a]}\nc: {test.nop: [order: 1]}"
order-fraction-and-nonsense:
  sls: "a: {test.nop: [order: soon]}\nb: {test.nop: [order: 1.5]}\nc: {test.nop: [order: 1]}\nd: test.nop"
order-without-automatic-order:
  config: {state_auto_order: false}
  sls: "c: test.nop\na: test.nop\nb: {test.nop: [order: 5]}"

include-runs-first:
  sls: "own: test.nop\ninclude: [b, a]"
  files: {salt/a.sls: "a: test.nop", salt/b.sls: "b: test.nop"}
include-nested-and-shared:
  sls: "include: [a, b]\nown: test.nop"
  files: {salt/a.sls: "include: [c]\na: test.nop", salt/b.sls: "include: [c]\nb: test.nop", salt/c.sls: "c: test.nop"}
include-cycle:
  sls: "include: [a]\nown: test.nop"
  files: {salt/a.sls: "include: [case]\na: test.nop"}
include-itself:
  sls: "include: [case]\nown: test.nop"
include-init:
  sls: "include: [web, web.site]"
  files: {salt/web/init.sls: "web: test.nop", salt/web/site.sls: "site: test.nop"}
include-file-beats-directory:
  sls: "include: [web]"
  files: {salt/web/init.sls: "directory: test.nop", salt/web.sls: "file: test.nop"}
include-with-slash:
  sls: "include: [web/site]"
  files: {salt/web/site.sls: "site: test.nop"}
include-relative:
  sls: "include: [web]"
  files:
    salt/web/init.sls: "include: [.site]\nweb: test.nop"
    salt/web/site.sls: "include: [.deep.leaf, ..db]\nsite: test.nop"
    salt/web/deep/leaf.sls: "include: [..sibling, ...last]\nleaf: test.nop"
    salt/web/sibling.sls: "sibling: test.nop"
    salt/db.sls: "db: test.nop"
    salt/last.sls: "last: test.nop"
include-glob:
  sls: "include: ['web.*']\nown: test.nop"
  files: {salt/web/b.sls: "b: test.nop", salt/web/a/init.sls: "a: test.nop", salt/web/init.sls: "init: test.nop"}
include-other-environment:
  sls: "include: [user: mine]\nown: test.nop"
  files: {user/mine.sls: "include: [more]\nmine: test.nop", user/more.sls: "more: test.nop", salt/more.sls: "wrong: test.nop"}
include-empty:
  sls: "include: [a]\nown: test.nop"
  files: {salt/a.sls: ""}
include-nothing:
  sls: "include: []\nown: test.nop"

extend-replaces-an-argument:
  <<: *highstate
  files: *base
  sls: "include: [base]\nextend: {one: {test: [comment: extended]}}"
extend-adds-to-requisites:
  <<: *highstate
  files: *base
  sls: "include: [base]\nextend: {one: {test: [require: [test: three], watch: [test: two]]}}"
extend-replaces-the-function:
  <<: *highstate
  files: *base
  sls: "include: [base]\nextend: {two: {test.succeed_with_changes: []}}"
extend-by-name:
  <<: *highstate
  files: *base
  sls: "include: [base]\nextend: {first: {test: [comment: by name]}}"
extend-adds-a-module:
  <<: *highstate
  files: *base
  sls: "include: [base]\nextend: {two: {module.run: [name: test.true]}}"
extend-name-replaces-names:
  run: state.sls case
  files: {salt/base.sls: "a: {test.nop: [names: [x, y]]}"}
  sls: "include: [base]\nextend: {a: {test: [name: z]}}"
extend-twice-the-included-one-wins:
  <<: *highstate
  files: {<<: *base, salt/middle.sls: "include: [base]\nextend: {one: {test: [comment: middle]}}"}
  sls: "include: [middle]\nextend: {one: {test: [comment: outer]}}"
extend-in-the-same-file:
  sls: "a: test.succeed_without_changes\nextend: {a: {test: [comment: same]}}"
extend-from-an-excluded-sls:
  run: state.sls case
  files: {<<: *base, salt/middle.sls: "extend: {one: {test: [comment: middle]}}"}
  sls: "include: [base, middle]\nexclude: [sls: middle]"

exclude-id:
  run: [state.show_lowstate, state.highstate]
  files: *base
  sls: "include: [base]\nexclude: [id: three]"
showing-an-exclusion:
  run: state.show_highstate
  files: *top
  sls: "a: test.nop\nexclude: [id: a]"
  differs: Salt prints the same and exits 2
  ours:
    /0/exit: 0
  says: __exclude__
exclude-sls:
  run: [state.show_lowstate, state.highstate]
  files: *base
  sls: "include: [base]\nexclude: [sls: base]\nown: test.nop"
exclude-bare-name-and-glob:
  files: {salt/a1.sls: "a1: test.nop", salt/a2.sls: "a2: test.nop", salt/b.sls: "b: test.nop"}
  sls: "include: [a1, a2, b]\nexclude: ['a*', b]\nown: test.nop"
exclude-keeps-what-the-sls-includes:
  files: {salt/a.sls: "include: [b]\na: test.nop", salt/b.sls: "b: test.nop"}
  sls: "include: [a]\nexclude: [a]"
exclude-leaves-a-requisite-dangling:
  comments: false
  files: *base
  sls: "include: [base]\nexclude: [id: two]"

use:
  <<: *highstate
  files: *base
  sls: "include: [base]\na: {test.succeed_without_changes: [use: [test: one]]}"
use-keeps-own-arguments:
  <<: *highstate
  files: *base
  sls: "include: [base]\na: {test.succeed_without_changes: [comment: own, use: [test: first]]}"
use-in:
  <<: *highstate
  files: *top
  sls: "a: {test.succeed_without_changes: [comment: given, use_in: [test: b]]}\nb: test.succeed_without_changes"
use-is-not-inherited:
  sls: |
    a: {test.succeed_without_changes: [comment: given]}
    b: {test.succeed_without_changes: [use: [a]]}
    c: {test.succeed_without_changes: [use: [b]]}
use-of-nothing:
  says: "is ignored, because there is no such state"
  sls: "a: {test.nop: [use: [test: absent]]}"
require-in-is-written-into-the-target:
  <<: *highstate
  files: *base
  sls: "include: [base]\na: {test.nop: [require_in: [test: one]]}\nb: {test.nop: [watch_in: [test: first]]}"
prereq-is-written-into-both:
  <<: *highstate
  files: *top
  sls: "a: {test.nop: [prereq: [test: b]]}\nb: test.nop\nc: test.nop\nd: {test.nop: [prereq_in: [test: c]]}"
require-in-is-written-once:
  run: state.show_lowstate
  differs: Salt repeats the requisite for each later entry of the list, to no effect
  ours:
    /0/return/1/require: [{test: "a"}]
  files: *top
  sls: "a: {test.nop: [require_in: [test: b, test: c]]}\nb: test.nop\nc: test.nop"
