# What Salt refuses to compile. `says` holds our wording, with file and line.
missing-sls:
  run: state.sls websrver
  files: {salt/webserver.sls: "a: test.nop"}
  says: ["No matching sls found for 'websrver' in env 'base'", "Did you mean 'webserver'?"]
missing-sls-in-the-top:
  run: state.highstate
  files: {salt/top.sls: "base:\n  other: [x]\n  '*':\n    - absent\n", salt/absint.sls: ""}
  says: ["No matching sls found for 'absent'", "Did you mean 'absint'?", "salt/top.sls:4", "> 4 |     - absent"]
malformed-top-shows-an-excerpt:
  run: state.highstate
  files: {salt/top.sls: "base:\n  '*': case\n"}
  says: ["salt/top.sls:2", "> 2 |   '*': case"]
missing-environment:
  run: state.sls case saltenv=usr
  sls: "a: test.nop"
  says: ["environment 'usr'", "Did you mean 'user'?"]
missing-include-shows-its-line-and-chain:
  sls: "include: [a]"
  files:
    salt/a.sls: "include: [b]"
    salt/b.sls: "# first\ninclude:\n  - a\n  - databse\n"
    salt/database.sls: ""
  says: ["Specified SLS databse", "Did you mean 'database'?", "salt/b.sls:4", "> 4 |   - databse", "included from a, from case"]
include-is-in-another-environment:
  sls: "include: [mine]"
  files: {user/mine.sls: "a: test.nop"}
  says: It is in env 'user'
include-of-an-unknown-environment:
  sls: "include: [dev: a]"
  says: environment 'dev'
include-glob-that-matches-nothing:
  sls: "include: ['web.*']"
  says: Specified SLS web.*
include-above-the-top:
  sls: "include: [..a]"
  says: goes beyond top level package
include-is-no-list:
  sls: "include: a"
  says: Include Declaration in SLS case is not formed as a list
include-is-empty:
  sls: "include:\na: test.nop"
  says: [Include Declaration, "case.sls:1"]
include-of-a-number:
  sls: "include: [1]"
  says: is not the name of an SLS
include-of-init-by-two-names:
  sls: "include: [web, web.init]"
  files: {salt/web/init.sls: "a: test.nop"}
  says: conflicting ID is 'a'
broken-include-shows-the-chain:
  sls: "include: [a]"
  files: {salt/a.sls: "a: test.nop\nb: [\n"}
  says: ["Rendering SLS 'base:a' failed", "salt/a.sls:", "included from case"]
every-broken-file-is-reported:
  sls: "include: [a, b]"
  files: {salt/a.sls: "a: 1", salt/b.sls: "b: 2"}
  says: [ID a in SLS a is not a dictionary, ID b in SLS b is not a dictionary]
duplicate-id-in-two-files:
  sls: "include: [a]\nsame: test.nop"
  files: {salt/a.sls: "\n\nsame: test.nop"}
  says: ["conflicting ID is 'same'", "salt/a.sls:3", "salt/case.sls:2"]
duplicate-id-in-two-environments:
  sls: "include: [user: case]\nsame: test.nop"
  files: {user/case.sls: "same: test.nop"}
  says: "'base:case' and SLS 'user:case'"
duplicate-id-in-one-file:
  sls: "same: test.nop\nsame: test.nop"
  says: ["same", "case.sls:2"]
sls-is-a-list:
  sls: "- a"
  says: does not render to a dictionary
id-is-a-number:
  sls: "80: {test.nop: []}"
  says: It may need to be quoted
id-is-a-word:
  sls: "a: nop"
  says: ID a in SLS case is not a dictionary
id-is-empty:
  sls: "a:"
  says: is not a dictionary
id-holds-a-list:
  sls: "a: [test.nop]"
  says: is not a dictionary
trailing-colon:
  sls: "fine: test.nop\na:\n  test.nop:\n"
  says: [with a trailing colon, "case.sls:3"]
arguments-are-a-mapping:
  sls: "a:\n  test.nop:\n    name: b"
  says: is not formed as a list
two-functions-of-one-module:
  sls: "a: {test.nop: [], test.succeed_with_changes: []}"
  says: multiple state declarations of the same type
too-many-functions:
  sls: "a: {test.nop: [succeed_with_changes]}"
  says: Too many functions
no-function:
  sls: "a: {test: [name: b]}"
  says: No function declared
argument-without-colon:
  sls: "a:\n  test.nop:\n    - name b\n"
  says: ["has whitespace", "case.sls:3"]
names-is-no-list:
  sls: "a: {test.nop: [names: b]}"
  says: "'names' argument"
require-is-no-list:
  sls: "a:\n  test.nop:\n    - require:\n        test: b\nb: test.nop"
  says: ["The require statement", "case.sls:3"]
require-is-empty:
  sls: "a: {test.nop: [require: ]}"
  says: needs to be formed as a list
require-shares-its-mapping:
  sls: "a: {test.nop: [{require: [b], name: c}]}\nb: test.nop"
  says: Multiple dictionaries
requisite-is-a-number:
  sls: "a: {test.nop: [require: [1]]}"
  says: single key dictionary
requisite-with-a-function:
  sls: "a: {test.nop: [require: [test.nop: b]]}\nb: test.nop"
  says: did you mean 'test'
inverse-requisite-with-a-function:
  sls: "a: {test.nop: [require_in: [test.nop: b]]}\nb: test.nop"
  says: did you mean 'test'
requisite-names-a-list:
  sls: "a: {test.nop: [require: [test: [b]]]}\nb: test.nop"
  says: Illegal requisite
two-states-require-each-other:
  sls: "a: {test.nop: [require: [test: b]]}\nb: {test.nop: [require: [test: a]]}"
  says: ["A recursive requisite was found", "case.sls:2"]
state-requires-itself:
  sls: "a: {test.nop: [require: [test: a]]}"
  says: A recursive requisite was found
extend-of-nothing:
  sls: "server: test.nop\nextend:\n  sever:\n    test: [comment: x]"
  says: ["Cannot extend ID 'sever'", "Did you mean 'server'?", "case.sls:3"]
extend-of-an-ambiguous-name:
  sls: "a: {test.nop: [name: x]}\nb: {test.nop: [name: x]}\nextend: {x: {test: [comment: y]}}"
  says: Cannot extend ID 'x'
extend-is-a-list:
  sls: "extend: [a]"
  says: Extension value
extension-is-a-word:
  sls: "a: test.nop\nextend: {a: test.nop}"
  says: Extension name 'a'
extension-adds-a-module-without-function:
  sls: "a: test.nop\nextend: {a: {cmd: [cwd: /]}}"
  says: No function declared
exclude-is-no-list:
  sls: "a: test.nop\nexclude: a"
  says: Exclude Declaration
require-in-of-nothing:
  sls: "a: {test.nop: [require_in: [test: absent]]}"
  says: Cannot extend ID 'absent'
require-in-of-the-wrong-module:
  sls: "a: {test.nop: [require_in: [cmd: b]]}\nb: test.nop"
  says: Cannot extend ID 'b'
nothing-runs-when-anything-is-broken:
  sls: "a: {cmd.run: [name: touch @WORK@/ran]}\nb: {test: []}"
  says: No function declared
broken-pillar-stops-the-run:
  sls: "a: test.nop"
  files: {pillar/top.sls: "base: {'*': [broken]}", pillar/broken.sls: "a: ["}
  says: [Pillar failed to render, broken.sls]
unknown-state:
  sls: "a:\n  test.suceed_with_changes: []\nb: test.nop"
  says: ["State 'test.suceed_with_changes' was not found in SLS 'case'", "Did you mean 'test.succeed_with_changes'?", "case.sls:2"]
unknown-module:
  sls: "a: nosuch.thing\nb: {test.nop: [require: [a]]}"
  says: "'nosuch.thing' is not available"
every-broken-pillar-file-is-reported:
  sls: "a: test.nop"
  files: {pillar/top.sls: "base: {'*': [one, two]}", pillar/one.sls: "a: [", pillar/two.sls: "\n{{ nothing }}"}
  says: ["pillar/one.sls:", "pillar/two.sls:2", "> 2 | {{ nothing }}"]
jinja-error-shows-its-line-and-chain:
  sls: "include: [a]"
  files: {salt/a.sls: "include: [b]", salt/b.sls: "b: test.nop\n{{ nothing }}: test.nop\n"}
  says: ["'nothing' is undefined", "salt/b.sls:2", "> 2 | {{ nothing }}", "included from a, from case"]
error-in-a-macro-shows-both-files:
  sls: "{% from 'macros.jinja' import state %}\n\n{{ state() }}\n"
  files: {salt/macros.jinja: "{% macro state() %}\n{{ nothing }}\n{% endmacro %}\n"}
  says: ["salt/macros.jinja:2", "> 2 | {{ nothing }}", "reached from @ROOT@/salt/case.sls:3"]
line-is-that-of-the-source-after-a-loop:
  sls: "{% for n in range(9) %}\ns{{ n }}: test.nop\n{% endfor %}\nlast:\n  test.nopp: []\n"
  says: ["case.sls:5", "> 5 |   test.nopp: []", "Did you mean 'test.nop'?"]
misspelt-requisite-shows-its-line-and-chain:
  sls: "include: [a]\ndatabase: test.nop"
  files: {salt/a.sls: "a:\n  test.nop:\n    - require:\n      - test: databse\n"}
  says: ["Did you mean 'database'?", "salt/a.sls:4", "> 4 |       - test: databse", "included from case"]
requisite-of-the-wrong-module:
  sls: "a: {test.nop: [require: [cmd: b]]}\nb: test.nop"
  says: "Did you mean 'test: b'?"
misspelt-sls-in-a-requisite:
  sls: "include: [database]\na: {test.nop: [require: [sls: databse]]}"
  files: {salt/database.sls: "b: test.nop"}
  says: "Did you mean 'database'?"
misspelt-listen:
  sls: "a: {test.nop: [listen: [test: databse]]}\ndatabase: test.nop"
  says: ["Did you mean 'database'?", "case.sls:1"]
misspelt-name-of-a-requisite:
  differs: A near miss of an argument that is not given fails the state.
  ours: {/0/exit: 2, /0/states/0/result: false}
  sls: "a: {test.nop: [requires: [b], onfial: [b]]}\nb: test.nop"
  says: ["Did you mean 'require'?", "Did you mean 'onfail'?"]
