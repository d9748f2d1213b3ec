# Jinja's syntax and scopes. Each case compares the text that a template prints.
_defaults:
  run: slsutil.renderer salt://case.sls default_renderer=jinja

literals:
  sls: |
    {{ 1 }} {{ 1.0 }} {{ 1e20 }} {{ 1e-7 }} {{ 1_000 }} {{ 0x1f }} {{ 0o17 }} {{ 0b11 }} {{ 1.5e3 }} {{ 1e16 }}
    {{ true }} {{ True }} {{ false }} {{ none }} {{ None }}
    {{ [] }} {{ {} }} {{ () }} {{ (1,) }} {{ (1, 2) }} {{ 1, 2 }} {{ [1, 2,] }} {{ {'a': 1,} }}
    {{ 'a' "b" 'c' }}
string-escapes:
  sls: |
    {{ ['\/', '\d', '\\', '\'', "\"", '\x41', '\u00e9', '\101', '\a\b\f\v', '\t\n'] }}
    {{ '\U0001F600' }} {{ 'é€' }} {{ "it's" }}
    {{ 'a\.b\s+\1' | length }}
string-escapes-of-regular-expressions:
  sls: |
    {{ 'a.b c' | regex_replace('\.(\w)\s', '\\1') }}
    {{ '^\s*\$\{x\}\(\)\[\]\-\+\*\?\|' }}
string-of-several-lines:
  sls: |
    {% set text = 'one
    two' %}{{ text }}|{{ [text] }}
    {{ 'one \
    two' }}
string-with-markers:
  sls: |
    {{ '{{' }} {{ '}}' }} {{ '{% x %}' }} {{ "{# #}" }} {% set a = '%}' %}{{ a }}
printing-collections:
  sls: |
    {{ ['a', "it's", 'say "x"', 'both \' "', none, true, 1.0, [1, (2,)], {'k': 'v'}] }}
    {{ {'b': 1, 'a': [none], 3: 4, none: true, (1, 2): 'pair'} }}
    {{ ['é', '\u200b', '\x00', '\x7f'] }}
printing-text-of-several-lines-in-a-mapping:
  sls: |
    {{ {'a': 'x\ny', 'b': {'c': 'x\ny'}, 'd': ['x\ny'], 'e': 'x\ty', 'f': 'é\n"'} }}
    {{ [{'a': 'x\ny'}] }}
    {{ {'a': 'x\ny'} | string }} {{ '' ~ {'a': 'x\ny'} }}
printing-undefined-in-a-list:
  sls: '{{ [nothing] }}'
printing-views:
  sls: |
    {% set d = {'a': 1} %}{{ d.items() }} {{ d.keys() }} {{ d.values() }} {{ range(3) }} {{ range(1, 9, 2) }}
    {{ namespace(a=1) }}
arithmetic:
  sls: |
    {{ 7 / 2 }} {{ 6 / 2 }} {{ 7 // 2 }} {{ -7 // 2 }} {{ 7.5 // 2 }} {{ -7 % 3 }} {{ 7 % -3 }} {{ 7.5 % 2 }}
    {{ 2 ** 10 }} {{ 2 ** -1 }} {{ 2 ** 0.5 }} {{ 0.1 + 0.2 }} {{ true + true }} {{ +1 }} {{ - -1 }} {{ 1 - -1 }}
precedence:
  sls: |
    {{ 1 + 2 * 3 }} {{ 2 ** 3 ** 2 }} {{ -2 ** 2 }} {{ 1 ~ 2 * 3 }} {{ 10 - 2 - 3 }} {{ not 1 == 2 }}
    {{ 1 + '2' | int }} {{ -1 | abs }} {{ not [] | length }} {{ 'a' ~ 'b' | upper }} {{ 1 + 2 is odd }}
    {{ 1 or 0 and 0 }} {{ not 1 in [1] }} {{ 'a' if 0 else 'b' if 0 else 'c' }} {{ 'a' ~ 'b' + 'c' }}
repeating-and-joining:
  sls: |
    {{ 'ab' * 2 }} {{ 2 * [1] }} {{ (1,) * 2 }} {{ 'a' * -1 }} {{ [1] + [2] }} {{ (1,) + (2,) }} {{ 1 ~ none ~ true ~ [1] }}
    {{ 'a' * true }}|{{ [1] * false }}
comparisons:
  sls: |
    {{ 1 == 1.0 }} {{ 1 == true }} {{ '1' == 1 }} {{ [1] == (1,) }} {{ {'a': 1, 'b': 2} == {'b': 2, 'a': 1} }}
    {{ 1 < 2 < 3 }} {{ 3 > 2 > 2 }} {{ 'a' < 'B' }} {{ [1, 2] < [1, 3] }} {{ (4, 2) >= (4, 2) }} {{ none == none }}
membership:
  sls: |
    {{ 'a' in 'cat' }} {{ 'a' in {'a': 1} }} {{ 1 not in [1.0] }} {{ '' in '' }} {{ 2 in range(3) }} {{ 'a' in ('ab',) }}
    {{ 'test.ping' in salt }} {{ 'no.such' in salt }} {{ 'id' in grains }} {{ 'x' in pillar }}
and-or-give-an-operand:
  sls: |
    {{ 0 or 'b' }} {{ 'a' and [] }} {{ none or none }} {{ '' and nothing }}|{{ 1 or nothing }} {{ not {} }}
inline-if-without-else:
  sls: |
    [{{ 'a' if false }}] {{ ('a' if false) is defined }} {{ ('a' if false) | default('d') }} {{ 'x' ~ ('a' if false) }}
indexing:
  sls: |
    {% set l = [1, [2, 3], {'a': 4}] %}{{ l[0] }} {{ l[-1].a }} {{ l.1.0 }} {{ 'héllo'[1] }} {{ l[9] is defined }} {{ l[true] }}
slicing:
  sls: |
    {% set l = [0, 1, 2, 3, 4] %}{{ l[1:] }} {{ l[:-1] }} {{ l[::2] }} {{ l[::-1] }} {{ l[3:0:-1] }} {{ l[9:] }} {{ l[-9:2] }} {{ l[:] }}
    {{ 'héllo'[1:3] }} {{ 'abc'[::-1] }} {{ (1, 2, 3)[1:] }} {{ 'abc'[none:2] }}
attribute-or-item:
  sls: |
    {% set d = {'items': 1, 'a': 2, 'keys': 3} %}{{ d['items'] }} {{ d.a }} {{ d.items() | list }} {{ d['get']('a') }}
    {{ d.b is defined }} {{ none.a is defined }} {{ 'x'.nope is defined }}
branches:
  sls: |
    {% for n in [0, 1, 2] %}{% if n == 0 %}zero{% elif n == 1 %}one{% else %}more{% endif %} {% endfor %}
    {% if true: %}colon{% else: %}no{% endif %}
branch-shares-its-scope:
  sls: '{% if true %}{% set a = 1 %}{% endif %}{{ a }}'
loop-variables:
  sls: |
    {% for x in 'abc' -%}
    {{ loop.index }} {{ loop.index0 }} {{ loop.revindex }} {{ loop.revindex0 }} {{ loop.first }} {{ loop.last }} {{ loop.length }} {{ loop.depth }} {{ loop.cycle('o', 'e') }} {{ loop.previtem | default('-') }} {{ loop.nextitem | default('-') }}
    {% endfor %}
loop-changed:
  sls: '{% for x in [1, 1, [2], [2], 1] %}{{ loop.changed(x) }} {% endfor %}'
loop-filter-and-else:
  sls: |
    {% for x in range(6) if x is odd %}{{ x }}/{{ loop.length }}{{ ',' if not loop.last }}{% endfor %}
    {% for x in [] %}a{% else %}empty{% endfor %} {% for x in [1] if false %}a{% else %}filtered{% endfor %}
loop-filter-sees-what-the-body-did:
  sls: |
    {% set seen = [] %}{% for x in [1, 1, 2] if x not in seen %}{% do seen.append(x) %}{{ x }}{% for y in [1] %}:{{ loop.index }} {% endfor %}{% endfor %}
    {% set ns = namespace(found=false) %}{% for x in [1, 2] if not ns.found %}{{ x }}{% set ns.found = true %}{% else %}none{% endfor %}
loop-filter-with-counters:
  sls: '{% set seen = [] %}{% for x in [1, 1] if x not in seen %}{% do seen.append(x) %}{{ loop.index }}{% endfor %}'
  differs: a loop that reads `loop` is filtered before its first turn
  ours:
    /0/return: "12"
loop-filter-reads-the-outer-loop:
  sls: '{% for a in [1, 2, 3] if a > 1 %}{% for b in [1, 2, 3] if b == loop.index %}{{ a }}{{ b }} {% endfor %}{% endfor %}'
loop-filter-in-a-recursion:
  sls: |
    {% for n in [{'n': 1, 'c': [{'n': 0, 'c': []}, {'n': 2, 'c': []}]}] if n.n recursive %}{{ n.n }}@{{ loop.depth }}({{ loop(n.c) }}){% endfor %}
loop-filter-in-a-recursion-with-counters:
  sls: '{% for n in [[]] if true recursive %}{{ loop.index }}{{ loop(n) }}{% endfor %}'
  says: filter with select
  differs: it is refused
  ours:
    /0: {exit: 1, error: true}
loop-else-when-no-turn-ends:
  sls: |
    {% for x in [1, 2] %}{% continue %}{% else %}a{% endfor %} {% for x in [1, 2] %}{% if x == 2 %}{% break %}{% endif %}{% else %}b{% endfor %}
    {% for x in [1, 2] %}{% for y in [] %}{% else %}inner {% endfor %}{% else %}outer{% endfor %}
loop-unpacks:
  sls: |
    {% for k, v in {'b': 1, 'a': 2}.items() %}{{ k }}={{ v }} {% endfor %}
    {% for (a, b), c in [((1, 2), 3)] %}{{ a }}{{ b }}{{ c }}{% endfor %} {% for k in {'z': 1, 'y': 2} %}{{ k }}{% endfor %}
unpacking-text:
  sls: "{% set a, b = 'xy' %}{{ b }}{{ a }}"
  differs: only lists and tuples are unpacked
  ours:
    /0: {exit: 1, error: true}
  says: value is not iterable
loop-over-a-bare-tuple:
  sls: "{% for x in 1, 2 %}{{ x }}{% endfor %} {% for x in 'a', 'b' if x == 'b' %}{{ x }}{% endfor %}"
loop-has-its-own-scope:
  sls: |
    {% set a = 0 %}{% for x in [1, 2] %}{{ a }}{% set a = a + x %}{{ a }}{% endfor %}{{ a }} {{ x is defined }}
    {% for x in [1, 2] %}{{ b is defined }}{% set b = 1 %}{% endfor %}
loop-break-and-continue:
  sls: '{% for x in range(9) %}{% if x == 1 %}{% continue %}{% elif x == 4 %}{% break %}{% endif %}{{ x }}{% endfor %}'
loop-recursive:
  sls: |
    {% for n in [{'n': 1, 'c': [{'n': 2, 'c': []}]}] recursive %}{{ n.n }}@{{ loop.depth }}({{ loop(n.c) }}){% endfor %}
loop-nested:
  sls: '{% for a in [1, 2] %}{% set outer = loop %}{% for b in [1, 2] %}{{ outer.index }}{{ loop.index }} {% endfor %}{% endfor %}'
loop-sees-appended-items:
  sls: '{% set l = [1] %}{% for x in l %}{% if x < 4 %}{% do l.append(x + 1) %}{% endif %}{{ x }}{% endfor %}'
namespace:
  sls: |
    {% set ns = namespace(n=0, found=false) %}{% for x in [1, 2] %}{% set ns.n = ns.n + x %}{% set ns.found = true %}{% endfor %}{{ ns.n }} {{ ns.found }}
    {% set ns = namespace({'a': 1}) %}{% set ns.text %}block{% endset %}{{ ns.a }} {{ ns.text }} {{ ns.other is defined }}
set-several:
  sls: |
    {% set a, b = 1, 2 %}{% set a, b = b, a %}{{ a }}{{ b }} {% set c, d = 'x:y'.split(':') %}{{ d }} {% set t = 1, 2 %}{{ t }}
set-block:
  sls: |
    {% set a %}x {{ 1 }}{% endset %}{{ a }} {% set b | upper | replace('Y', 'z') %}xy{% endset %}{{ b }} {{ a is string }}
with-block:
  sls: |
    {% set a = 1 %}{% with a = 2, b = a %}{{ a }}{{ b }}{% set c = 3 %}{% endwith %}{{ a }} {{ c is defined }} {% with %}x{% endwith %}
filter-block:
  sls: |
    {% filter upper | indent(2, true) %}a
    b{% endfilter %}
raw-and-comments:
  sls: |
    {% raw %}{{ a }} {% if %}{# c #}{% endraw %}{# gone {{ x }} #} ${{ '{' }}A} {
    a {%- raw -%}  {{ b }}  {%- endraw -%} c
white-space-control:
  sls: "a  \n  {%- if true -%}  \n b \n {%- endif %}\n  {{- 1 -}}\n  {#- c -#}\n d\n  {%+ if true +%}\ne{% endif %}\n"
last-newline:
  files: {salt/one: "{{ 1 }}\n", salt/two: "{{ 1 }}\n\n", salt/none: "{{ 1 }}", salt/trimmed: "{{ 1 -}}\n"}
  run:
    - slsutil.renderer salt://one default_renderer=jinja
    - slsutil.renderer salt://two default_renderer=jinja
    - slsutil.renderer salt://none default_renderer=jinja
    - slsutil.renderer salt://trimmed default_renderer=jinja
options-from-the-configuration:
  config: {jinja_env: {trim_blocks: true, lstrip_blocks: true}}
  sls: "  {% if true %}\n  a\n  {% endif %}\nb\n"
options-for-sls-only:
  config: {jinja_sls_env: {line_statement_prefix: '%'}}
  sls: |
    % for n in [1, 2]
    id{{ n }}: test.nop
    % endfor
  run: state.show_low_sls case
line-comments:
  config: {jinja_env: {line_comment_prefix: '##'}}
  sls: "a ## gone\nb\n"
  says: line comments are not supported
  differs: they are refused
  ours:
    /0: {exit: 1, error: true}
options-on-the-first-line:
  sls: |
    #jinja2: {"variable_start_string": "<<", "variable_end_string": ">>", "trim_blocks": true}
    {% if true %}
    {{ kept }} << 1 + 1 >>
    {% endif %}
trim-blocks-spares-raw:
  config: {jinja_env: {trim_blocks: true}}
  sls: "{% set raw = 1 %}{% if raw %}\na{% raw %}\nb{% endraw %}\nc{% endif %}\n"
options-that-are-not-json:
  sls: "#jinja2: lstrip_blocks: True\n  {% if true %}a{% endif %}\n"
  says: not a JSON object
undefined-allowed:
  config: {allow_undefined: true}
  sls: "[{{ nothing }}] {{ nothing | length }} {% for x in nothing %}x{% endfor %}{{ 'y' if not nothing }} {{ nothing ~ 'a' }}"

do-changes-lists:
  sls: |
    {% set l = [3] %}{% do l.append(1) %}{% do l.extend((2, 2)) %}{% do l.insert(0, 9) %}{% do l.remove(2) %}{{ l }} {{ l.pop() }} {{ l.pop(0) }}
    {% do l.sort() %}{{ l }}{% do l.reverse() %}{{ l }} {{ l.index(1) }} {{ l.count(3) }} {{ l.append(0) }}{% do l.clear() %}{{ l }}
do-changes-mappings:
  sls: |
    {% set d = {'a': 1} %}{% do d.update({'b': 2}, c=3) %}{% do d.update([('e', 5)]) %}{% do d.setdefault('l', []).append(1) %}{{ d }}
    {{ d.pop('a') }} {{ d.pop('z', 'none') }} {{ d.popitem() }} {{ d.get('z') }} {{ d.get('z', 0) }} {{ d }}
do-takes-any-expression:
  sls: '{% set l = [] %}{% do l.append(1) if true else none %}{% do 1 + 1 %}{% set _ = l.append(2) %}{% if l.append(3) %}{% endif %}{{ l }}'
names-share-a-value:
  sls: |
    {% set a = {'l': []} %}{% set b = a %}{% set c = a.copy() %}{% do b.l.append(1) %}{% do b.update(x=1) %}{{ a }} {{ c }}
    {% set l = [1] %}{% set m = l[:] %}{% set n = l + [] %}{% set o = l | list %}{% do l.append(2) %}{{ m }}{{ n }}{{ o }}
changes-outlive-loops-and-macros:
  sls: '{% macro add(to) %}{% do to.append(0) %}{% endmacro %}{% set l = [] %}{% for x in [1, 2] %}{% do l.append(x) %}{{ add(l) }}{% endfor %}{{ l }}'
merging-keeps-what-did-not-change:
  sls: "{% set d = {'l': [1], 't': (1,), 'n': 1} %}{% set l = d.l %}{% do salt['defaults.merge'](d, {'n': true}) %}{% do l.append(2) %}{{ d }}"
changing-the-pillar:
  files: {salt/later.sls: "{{ pillar.new is defined }}-id: test.nop"}
  sls: "{% do pillar.update({'new': 1}) %}"
  run: state.show_low_sls case,later
changes-to-facts-reach-later-files-and-no-function:
  config: {grains: {gl: [1], gone: 1}}
  files:
    pillar/top.sls: "base: {'*': [p, q]}"
    pillar/p.sls: "{% do grains.update({'early': 1}) %}{m: {a: 1, deep: [{x: 1}]}, l: [1], gone: 1, same: 1}"
    pillar/q.sls: "q: {{ grains.get('early') }}"
    salt/middle.sls: "{% do pillar.l.append(3) %}{% do pillar.pop('gone') %}{% do grains.pop('gone') %}"
    salt/later.sls: |
      {% set seen = [pillar.new, pillar.m, pillar.l, pillar.q, 'gone' in pillar, 'gone' in grains, grains.gl, opts.o,
         pillar | list | select('in', ['new', 'gone', 'same']) | sort, grains.get('early'), salt['pillar.get']('l')] %}
      a: {test.nop: [name: {{ seen | json | json }}]}
  sls: |
    {% do pillar.m.deep[0].update({'x': 2}) %}{% do pillar.l.append(2) %}{% do pillar.update({'new': 1}) %}
    {% do grains.gl.append(2) %}{% do opts.update({'o': 1}) %}
  run: state.show_low_sls case,middle,later
keys-compare-as-sets:
  sls: "{% set a, b = {'x': 1, 'y': 1}.keys(), {'y': 2}.keys() %}{{ a >= b }} {{ a < b }} {{ a > a }} {{ b == ('y',) | unique }} {{ b == ['y'] }}"
keys-that-are-equal:
  sls: "{{ {1: 'a', 1.0: 'b', true: 'c', '1': 'd'} }} {{ {(1, 2): 'x'}[(1, 2)] }}"

macro-arguments:
  sls: |
    {% macro m(a, b=2, c=none) %}{{ a }}{{ b }}{{ c }}{% endmacro %}{{ m(1) }} {{ m(1, c=3) }} {{ m(b=0, a=9) }} {{ m(*[1, 5], **{'c': 7}) }}
macro-default-reads-an-earlier-argument:
  sls: '{% macro f(a, b=a) %}{{ a }}{{ b }}{% endmacro %}{{ f(1) }} {{ f(1, 2) }} {{ f(1, none) }}'
macro-argument-left-out:
  sls: "{% macro f(a) %}{{ a is defined }} {{ a | default('d') }}{% endmacro %}{{ f() }}"
macro-varargs-and-kwargs:
  sls: '{% macro f(a) %}{{ a }} {{ varargs }} {{ kwargs }}{% endmacro %}{{ f(1, 2, 3, z=1, y=2) }} {{ f(1) }}'
macro-returns-text:
  sls: "{% macro f() %} 1 {% endmacro %}{{ f() | trim | int + 1 }} {{ f() is string }} {{ f().split() }} {{ f.name }} {{ f }}"
macro-recursion:
  sls: '{% macro f(n) %}{{ n }}{% if n %}{{ f(n - 1) }}{% endif %}{% endmacro %}{{ f(40) }}'
macro-calls-a-later-one:
  sls: '{% macro a() %}{{ b() }}{% endmacro %}{% macro b() %}b{% endmacro %}{{ a() }}'
macro-sees-later-values:
  sls: '{% set x = 1 %}{% macro f() %}{{ x }}{% set x = x + 1 %}{{ x }}{% endmacro %}{{ f() }}{% set x = 5 %} {{ f() }} {{ x }}'
macro-does-not-see-the-callers-loop:
  sls: '{% macro f() %}{{ x is defined }}{% endmacro %}{% for x in [1] %}{{ f() }}{% endfor %}'
macro-as-a-value:
  sls: "{% macro f(x) %}<{{ x }}>{% endmacro %}{% macro g(h) %}{{ h(1) }}{% endmacro %}{{ g(f) }} {{ {'f': f}.f(2) }} {{ [f][0](3) }}"
call-block:
  sls: |
    {% macro box(t) %}{{ t }}[{{ caller() }}]{% endmacro %}{% set v = 'v' %}{% call box('t') %}in {{ v }}{% endcall %}
    {% macro each(l) %}{% for x in l %}{{ caller(x, 0) }}{% endfor %}{% endmacro %}{% call(a, b) each([1, 2]) %}{{ a }}{{ b }};{% endcall %}
    {% macro opt() %}{{ caller() if caller is defined else 'none' }}{% endmacro %}{{ opt() }}

import-a-module:
  files: {salt/lib.jinja: "{% set v = [1] %}{% macro m(x) %}{{ x }}{{ v }}{% endmacro %}text\n"}
  sls: "{% import 'lib.jinja' as lib %}{{ lib.v }} {{ lib.m(2) }} {{ lib.no is defined }} [{{ lib }}]"
import-names:
  files: {salt/lib.jinja: '{% set a = 1 %}{% set b = 2 %}{% if true %}{% set c = 3 %}{% endif %}'}
  sls: "{% set z = 9 %}{% from 'lib.jinja' import a, b as bee, c, z %}{{ a }}{{ bee }}{{ c }} {{ z is defined }}"
import-with-and-without-context:
  files: {salt/lib.jinja: '{% set seen = mine is defined %}{% macro m() %}{{ mine is defined }} {{ grains.id }} {{ salt.test.echo("e") }}{% endmacro %}'}
  sls: |
    {% set mine = 1 %}{% import 'lib.jinja' as a %}{% import 'lib.jinja' as b with context %}{% from 'lib.jinja' import m with context %}
    {{ a.seen }} {{ a.m() }} {{ b.seen }} {{ b.m() }} {{ m() }}
import-without-context-after-a-macro:
  files: {salt/lib.jinja: '{% set seen = mine is defined %}', salt/d.yaml: "a: {{ mine | default('unset') }}"}
  sls: |
    {% set mine = 1 %}{% macro f() %}{{ mine }}{% endmacro %}{% import 'lib.jinja' as lib %}{% import_yaml 'd.yaml' as d %}{{ lib.seen }} {{ d }}
import-runs-once-without-context:
  files: {salt/lib.jinja: '{% set l = [] %}'}
  sls: |
    {% from 'lib.jinja' import l %}{% do l.append(1) %}{% from 'lib.jinja' import l as again %}{% from 'lib.jinja' import l as fresh with context %}{{ again }}{{ fresh }}
import-inside-a-macro-and-a-loop:
  files: {salt/a.jinja: '{% set v = "a" ~ n %}', salt/b.jinja: '{% set v = "b" ~ n %}'}
  sls: "{% macro f(n) %}{% for name in 'ab' %}{% from name ~ '.jinja' import v with context %}{{ v }}{% endfor %}{% endmacro %}{{ f(1) }}"
import-does-not-pass-on-imports:
  files: {salt/a.jinja: "{% from 'b.jinja' import v %}{% import 'b.jinja' as b %}{% set w = v %}{% set _own = 1 %}", salt/b.jinja: '{% set v = 1 %}'}
  sls: "{% import 'a.jinja' as a %}{{ a.w }} {{ a.v is defined }} {{ a.b is defined }} {{ a._own is defined }}"
  differs: a module also offers what it imported
  ours:
    /0/return: "1 True True False"
import-relative:
  files:
    salt/app/init.sls: "{% from './map.jinja' import v %}{% from '../top.jinja' import t %}{{ v }}{{ t }}: test.nop"
    salt/app/map.jinja: "{% from './sub/deep.jinja' import d %}{% set v = 'v' ~ d %}"
    salt/app/sub/deep.jinja: "{% set d = 'd' %}"
    salt/top.jinja: "{% set t = 't' %}"
  run: state.show_low_sls app
import-data:
  files: {salt/d.yaml: "b: {{ 1 + 1 }}\na: [yes, 0644]\n", salt/d.json: '{"k": [null, {{ 2 }}]}', salt/d.txt: "line\n", salt/empty.yaml: ''}
  sls: |
    {% import_yaml 'd.yaml' as y %}{% import_json 'd.json' as j %}{% import_text 'd.txt' as t %}{% import_yaml 'empty.yaml' as e %}
    {%- do y.a.append(1) %}{{ y }} {{ j }} {{ [t] }} {{ e }}
import-data-with-context:
  files: {salt/d.yaml: "a: {{ mine }}\n"}
  sls: "{% set mine = 1 %}{% import_yaml 'd' ~ '.yaml' as y with context %}{{ y }}"
load-blocks:
  sls: |
    {% load_yaml as y %}
    a: {{ 1 }}
    b: [x, no]
    {% endload %}{% load_json as j %}{"k": 1.0}{% endload %}{% load_text as t %} x {% endload %}{{ y }} {{ j }} {{ [t] }}
    {%- load_yaml as z -%}
    - 1
    {%- endload -%} {{ z }}
include-sees-the-context:
  files: {salt/part: "{{ a }}{{ x }}{% set a = 'changed' %}\n"}
  sls: "{% set a = 1 %}{% for x in [2] %}{% include 'part' %}{% endfor %}{{ a }} {% macro f(x) %}{% include 'part' %}{% endmacro %}{{ f(3) }}"
include-options:
  files: {salt/part: '{{ a is defined }}'}
  sls: "{% set a = 1 %}{% include 'part' without context %} {% include 'no' ignore missing %}|{% include ['no', 'part'] %}"
inheritance:
  files: {salt/base.jinja: '<{% block a %}A{% endblock %}|{% block b %}B{% endblock b %}|{{ self.a() }}>'}
  sls: "{% extends 'base.jinja' %}{% block a %}x{{ super() }}{% endblock %}"
block-scoped:
  sls: '{% for x in [1] %}{% block a scoped %}{{ x }}{% endblock %}{% endfor %}'
profile-block:
  sls: "{% profile as 'part' %}text{% endprofile %}"
print-statement:
  sls: '{% print 1 + 1 %}'
  differs: the undocumented print tag is refused
  ours:
    /0: {exit: 1, error: true}
  says: unknown statement
global-functions:
  sls: |
    {{ range(2, 8, 3) | list }} {{ range(3, 0, -1) | list }} {{ dict(a=1) }} {{ dict([('a', 1)], b=2) }} {{ dict({'a': 1}, **{'a': 2}) }}
    {% set c = cycler('a', 'b') %}{{ c.next() }}{{ c.current }}{{ c.next() }}{{ c.next() }} {% set j = joiner('|') %}{{ j() }}a{{ j() }}b
    {{ {}.fromkeys(['a'], 0) }}
any-keyword-is-an-entry:
  sls: "{% set d = dict(entries=1) %}{% do d.update(entries=[2]) %}{{ d }} {{ namespace(entries=[]).entries }}"
ordered-mapping:
  sls: "{{ odict([('b', 1), ('a', 2)]) | yaml }}"
tests-of-types:
  sls: |
    {% for v in [none, true, 1, 1.5, 'a', [], (), {}] -%}
    {{ v is none }} {{ v is boolean }} {{ v is integer }} {{ v is float }} {{ v is number }} {{ v is string }} {{ v is sequence }} {{ v is iterable }} {{ v is mapping }} {{ v is list }} {{ v is true }} {{ v is false }} {{ v is callable }}
    {% endfor %}
tests-of-values:
  sls: |
    {{ 9 is divisibleby 3 }} {{ 9 is divisibleby(2) }} {{ 2 is even }} {{ 2 is not odd }} {{ 'a' is lower }} {{ 'A' is upper }} {{ 1 is in [1] }}
    {{ 1 is eq 1 }} {{ 1 is ne 1 }} {{ 1 is lt 2 }} {{ 1 is ge 2 }} {{ 1 is equalto 1 }} {{ none is sameas none }} {{ 1 is sameas true }} {{ false is sameas false }}
    {{ 'upper' is filter }} {{ 'odd' is test }} {{ 'abc' is match 'a.' }} {{ 'abc' is match('B', ignorecase=true) }} {{ x is undefined }}
unknown-filter-in-a-branch-not-taken:
  sls: '{% if false %}{{ 1 | nope }}{% endif %}fine'
names-that-are-words-of-python:
  sls: '{% set class = 1 %}{% set def = 2 %}{% set context = 4 %}{{ class }}{{ def }}{{ context }}'
name-with-an-accent:
  sls: '{% set é = 1 %}{{ é }}'
  differs: names are ASCII
  ours:
    /0: {exit: 1, error: true}
  says: unexpected character

text-split:
  sls: |
    {{ ' a  b '.split() }} {{ 'a,,b'.split(',') }} {{ 'a b c'.split(none, 1) }} {{ 'a.b.c'.rsplit('.', 1) }} {{ ''.split(',') }} {{ ' a b c '.rsplit(maxsplit=1) }}
    {{ 'a\nb\r\nc\n'.splitlines() }} {{ 'a\nb'.splitlines(true) }} {{ 'a=b=c'.partition('=') }} {{ 'a=b=c'.rpartition('=') }} {{ 'a'.partition('=') }}
text-strip-and-replace:
  sls: |
    {{ [' a '.strip(), 'xxaxy'.strip('xy'), ' a '.lstrip(), 'a\n'.rstrip(), 'aaa'.replace('a', 'b', 2), 'ab'.replace('', '-'), 'a.sls'.removesuffix('.sls'), 'ab'.removeprefix('a'), ', '.join(['a', 'b']), '-'.join('ab')] }}
text-search:
  sls: |
    {{ 'sys-net'.startswith(('a', 'sys')) }} {{ 'abc'.endswith('b', 0, 2) }} {{ 'héé'.find('é') }} {{ 'héé'.rfind('é') }} {{ 'a'.find('z') }} {{ 'abab'.index('a', 1) }} {{ 'aaa'.count('aa') }}
text-case:
  sls: |
    {{ 'éA'.upper() }} {{ 'ÉA'.lower() }} {{ "they're a1b x-y".title() }} {{ 'aB c'.capitalize() }} {{ 'aB'.swapcase() }} {{ 'ß'.casefold() }}
text-padding:
  sls: |
    {{ ['7'.zfill(3), '-7'.zfill(4), 'a'.center(4, '*'), 'ab'.center(5), 'a'.ljust(3, '.'), 'a'.rjust(3), 'a\tb'.expandtabs(4)] }}
text-classes:
  sls: |
    {% for t in ['', 'a1', 'ab', '12', ' ', 'Ab', 'AB'] %}{{ t.isalnum() }} {{ t.isalpha() }} {{ t.isdigit() }} {{ t.isspace() }} {{ t.istitle() }} {{ t.islower() }} {{ t.isupper() }} {{ t.isidentifier() }}
    {% endfor %}
text-and-bytes:
  sls: "{{ 'é'.encode() }} {{ 'é'.encode('utf-8').decode() }} {{ 'ab'.encode().hex() }} {{ 'é'.encode() | length }}"
percent-format:
  sls: |
    {{ '%s-%d' % ('a', 1.9) }} {{ '%05d|%-4s|%4s|%x|%o|%.2f|%e|%g|%+d|%%' % (42, 'a', 'b', 255, 8, 1.005, 1234.5, 0.00001, 1) }}
    {{ '%(a)s %(b)03d' % {'a': [1], 'b': 2} }} {{ '%s' % [1, 2] }} {{ '%r' % 'a' }} {{ '%s' % none }} {{ '%.2s' % 'abc' }} {{ '%c' % 65 }} {{ '%#x' % 255 }}
brace-format:
  sls: |
    {{ '{} {}'.format(1, none) }} {{ '{1}{0}{n}'.format('a', 'b', n=[1]) }} {{ '{{{}}}'.format(1) }} {{ '{0[a]} {1[0]}'.format({'a': 1}, [2]) }} {{ '{!r}'.format('a') }}
    {{ '{:>5}|{:*^5}|{:03d}|{:.1f}|{:,}|{:#x}|{:b}|{:5}|{:5}|{:{w}}|{:02X}'.format('a', 'b', 7, 2.25, 1234567, 255, 5, 1, 'a', 1, 10, w=3) }}
    {{ '{:.0%}'.format(0.25) }} {{ '{:.3}'.format(1.23456) }} {{ '{:+.2e}'.format(12345.678) }} {{ '{:8.3f}'.format(2) }}
format-widths-and-precisions:
  sls: |
    {{ '%3s|%-3s|%.1s|%3c|%.3d|%8.3d|%-05d|%+05d|%#06x|%.f|%08.2f' % ('é', 'é', 'éa', 233, 5, -5, 3, 3, 255, 1.5, -1.5) }} {{ '%*d|%*s|%.*f' % (4, 1, -3, 'a', 1, 2.25) }}
    {{ '{:3}|{:>3s}|{:é^4}|{:03}|{:4.1}|{!r:>5}|{:+7.1%}'.format('é', 'é', 'a', 'a', 'éa', 'é', 0.5) }} {{ '{a}'.format_map({'a': 1}) }}
attributes-named-like-keywords:
  sls: |
    {% set d = {'if': 1, 'in': 2, 'not': 3, 'recursive': 4} %}{{ d.if + 1 }} {{ d.in + 1 }} {{ d.not + 1 }}
    {% for x in d.recursive, d.if %}{{ x }}{% endfor %}
unary-plus-tuples-and-scratch-names:
  sls: |
    {{ +true }} {{ +1.5 }} {{ 2 * +3 }} {{ [+1, -+2] }} {% if 0, 0 %}y{% endif %} {% if false %}{% elif 0, %}z{% endif %}
    {% set __ = 3 %}{% do 1 %}{{ __ }}
hexadecimal-with-underscores:
  sls: "{% for t in ['ff_f', '0x_f', '_f', 'f_', 'f__f', '0x', ''] %}{{ t | is_hex }} {% endfor %}"
patterns-at-their-edges:
  sls: |
    {% for text, pattern in [('éa', '(?a)\\ba'), ('éa', '\\ba'), ('éa', '(?a)\\Ba'), ('ba', '(?a)\\Ba'), ('', '\\B'), ('', '(?a)\\B'), ('-', '\\B'),
      ('\x1c', '\\s'), ('\x1c', '[\\S]'), ('\x1c', '(?a)\\s'), ('b', '(a)?(?(1))b'), ('ab', '(a)?(?(1))b'), ('aa', 'a+?'), ('aa', 'a{1,2}?'),
      ('aa', 'a++'), ('aa', '(?x) a (?#b) +'), ('aa', '(?P<n>a)(?P=n)*'), ('a{', 'a{+')] %}{{ text | regex_search(pattern) }}
    {% endfor %}
