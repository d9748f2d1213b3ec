# Templates that Salt rejects, and what our message must say.
_defaults:
  run: state.show_sls case

undefined-name: {sls: "a: test.nop\nb: {{ nothing }}\n", says: ["case.sls:2", "'nothing' is undefined", "> 2 | b: {{ nothing }}"]}
undefined-key: {sls: "{{ pillar['no'] }}", says: "has no attribute 'no'"}
undefined-grain: {sls: "{{ grains.no }}", says: "has no attribute 'no'"}
undefined-in-a-condition: {sls: "{% if nothing %}{% endif %}", says: "'nothing' is undefined"}
undefined-in-a-comparison: {sls: "{% if nothing == 1 %}{% endif %}", says: "'nothing' is undefined"}
undefined-in-a-loop: {sls: "{% for x in nothing %}{% endfor %}", says: "'nothing' is undefined"}
undefined-parent-of-a-default: {sls: "# {{ nothing.a | default(1) }}", says: "'nothing' is undefined"}
unknown-function: {sls: "# {{ salt['no.such']() }}", says: "no.such"}
failing-function: {sls: "# {{ salt['test.exception']('boom') }}", says: ["case.sls:1", "boom"]}
unknown-filter: {sls: "\n# {{ 1 | nope }}", says: ["case.sls:2", "nope"]}
unknown-test: {sls: "# {{ 1 is nope }}", says: nope}
unknown-tag: {sls: "{% nope %}", says: nope}
unclosed-block: {sls: "{% if true %}\na: test.nop\n", says: "Jinja syntax error"}
unclosed-comment: {sls: "{# one #}\n# ${#list[@]}\na: test.nop\nb: test.nop\n", says: ["Jinja syntax error: '{#' opens a comment", "case.sls:2"]}
wrong-end-tag: {sls: "{% for x in [] %}\n{% endif %}", says: "case.sls:2"}
text-before-number: {sls: "# {{ '1' < 2 }}", says: "'str' and 'int'"}
text-plus-number: {sls: "# {{ 'a' + 1 }}", says: "'str' and 'int'"}
loop-over-none: {sls: "{% for x in none %}{% endfor %}", says: "not iterable"}
too-few-to-unpack: {sls: "{% set a, b = [1] %}", says: "case.sls:1"}
division-by-zero: {sls: "# {{ 1 // 0 }}", says: "division by zero"}
list-as-a-key: {sls: "# {{ {[1]: 2} }}", says: unhashable}
too-many-macro-arguments: {sls: "{% macro f(a) %}{% endmacro %}{{ f(1, 2) }}", says: "macro 'f'"}
unknown-macro-argument: {sls: "{% macro f(a) %}{% endmacro %}{{ f(b=2) }}", says: "'b'"}
assignment-to-a-mapping: {sls: "{% set d = {} %}{% set d.a = 1 %}", says: namespace}
tuple-does-not-change: {sls: "{% do (1,).append(2) %}", says: append}
special-method: {sls: "{% do {}.__setitem__('a', 1) %}", says: __setitem__}
date-as-text: {sls: "# {{ '2002-12-25' | strftime }}", says: seconds since 1970}
raise: {sls: "{{ raise('stop here') }}", says: "stop here"}
missing-import: {sls: "{% import 'no.jinja' as x %}", says: no.jinja}
import-from-above-the-roots: {sls: "{% include '../etc/minion' %}", says: TemplateNotFound}
import-of-a-private-name:
  files: {salt/lib.jinja: "{% set _a = 1 %}"}
  sls: "{% from 'lib.jinja' import _a %}# {{ _a }}"
  says: underline
error-in-an-imported-macro:
  files: {salt/lib.jinja: "{% macro m() %}\n{{ nothing }}\n{% endmacro %}"}
  sls: "{% from 'lib.jinja' import m %}\n\n{{ m() }}"
  says: ["lib.jinja:2", "reached from @ROOT@/salt/case.sls:3"]
broken-imported-yaml:
  files: {salt/d.yaml: "a: 1\na: 2\n"}
  sls: "{% import_yaml 'd.yaml' as d %}"
  says: ["d.yaml:2", "conflicting ID"]
broken-yaml-after-a-loop:
  sls: "{% for n in range(5) %}\nid{{ n }}: test.nop\n{% endfor %}\nbad: a: b\n"
  says: ["case.sls:4", "bad: a: b"]
error-below-a-line-of-options:
  sls: "#jinja2: {\"trim_blocks\": true}\n\n{{ nothing }}"
  says: ["case.sls:3", "> 3 | {{ nothing }}"]
bad-syntax-below-a-line-of-options: {sls: "#jinja2: {}\n\n{{ 1 + }}", says: "case.sls:3"}
endless-recursion: {sls: "{% macro f() %}{{ f() }}{% endmacro %}{{ f() }}", says: limit}
range-too-long: {sls: "{% set r = range(100001) %}", says: limit}
pattern-repeats-a-repeat: {sls: "# {{ 'aa' | regex_search('a{2}{1}') }}", says: multiple repeat}
pattern-repeats-after-a-space: {sls: "# {{ 'aa' | regex_search('(?x)a* ?') }}", says: multiple repeat}
pattern-repeats-an-anchor: {sls: "# {{ 'a' | regex_search('^*a') }}", says: nothing to repeat}
pattern-with-bounds-reversed: {sls: "# {{ 'a' | regex_search('a{2,1}') }}", says: min repeat greater}
