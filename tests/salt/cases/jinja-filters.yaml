# Jinja's filters, and then Salt's.
_defaults:
  run: slsutil.renderer salt://case.sls default_renderer=jinja
_people: &people
  salt/people.jinja: "{% set people = [{'n': 'bo', 'age': 3, 'at': {'c': 'X'}}, {'n': 'Al', 'age': 5, 'at': {'c': 'y'}}, {'n': 'cy', 'age': 3, 'at': {'c': 'x'}, 'vip': true}] %}"

default:
  sls: |
    {{ no | default('a') }} {{ none | default('a') }} {{ '' | default('a', true) }} {{ no | d }}| {{ {}.a | default([]) }} {{ 0 | default(1, boolean=true) }}
int:
  sls: |
    {{ ['1', ' 2 ', '3.9', 'x', '', none, true, -2.9, '1e3', '0x1f', '1_0', [1]] | map('int') | list }} {{ 'x' | int(7) }} {{ 'ff' | int(base=16) }} {{ '0o17' | int(0, 0) }}
float:
  sls: |
    {{ ['1', '1e3', 'x', none, 2, '.5', 'inf'] | map('float') | list }} {{ 'x' | float(1.5) }}
round-and-abs:
  sls: |
    {{ 2.5 | round }} {{ 3.5 | round }} {{ 2.675 | round(2) }} {{ 2.1 | round(0, 'ceil') }} {{ 2.19 | round(1, 'floor') }} {{ 7 | round }} {{ 1250 | round(-2) }} {{ 2.5 | round | int }} {{ -2 | abs }} {{ -2.5 | abs }}
case:
  sls: |
    {{ 'aB' | upper }} {{ true | lower }} {{ 'aB cD' | capitalize }} {{ "it's a-b (c" | title }} {{ none | string }} {{ [true] | lower }}
trim-center-replace:
  sls: |
    {{ [' a\n' | trim, 'xax' | trim('x'), 'a' | center(4), 'aaa' | replace('a', 'b', 2), 101 | replace(1, 2)] }}
format:
  sls: "{{ '%s:%03d' | format('a', 1) }} {{ '%(a)s' | format(a=1) }}"
indent:
  sls: |
    {% set t = 'a\n\nb\n' %}{{ [t | indent, t | indent(2, true), t | indent(2, blank=true), 'a\nb' | indent(width=1, first=true), '' | indent(2, true)] }}
indent-with-text:
  sls: "{{ ['a\\nb' | indent('> ', true)] }}"
truncate:
  sls: |
    {% set t = 'foo bar baz qux' %}{{ t | truncate(9) }} {{ t | truncate(9, true) }} {{ t | truncate(11) }} {{ t | truncate(11, false, '~', 0) }}
wordwrap:
  sls: |
    {{ 'the quick brown-fox jumps over averyveryverylongword\n\nend' | wordwrap(10) }}
    {{ 'aaaaaaaaaaaa b' | wordwrap(5, false, '|') }} {{ 'a b, c_d' | wordcount }}
escape:
  sls: |
    {{ '<a href="x">&\'' | e }} {{ '<' | safe | e }} {{ '<' | e | e }} {{ '<' | e | forceescape }} {{ 'a' | e is escaped }}
striptags:
  sls: "{{ '<b>a</b>  <!-- c > d --> b &amp; &lt;c&gt; &#65;' | striptags }}"
xmlattr:
  sls: "<a{{ {'href': 'x&y', 'no': none, 'n': 1} | xmlattr }}>"
urlencode:
  sls: "{{ 'a b/é&' | urlencode }} {{ {'a b': 'c/d', 'n': 1} | urlencode }} {{ [('a', 1)] | urlencode }}"
filesizeformat:
  sls: "{{ [1, 999, 1000, 1500000, '2048'] | map('filesizeformat') | list }} {{ 2048 | filesizeformat(true) }}"
length-first-last:
  sls: "{{ 'é' | length }} {{ {'a': 1} | count }} {{ [1, 2] | first }} {{ 'ab' | last }} {{ {'k': 1} | first }} {{ [] | first is defined }} {{ [1, 2] | reverse | list }} {{ 'ab' | reverse }}"
list-and-items:
  sls: "{{ 'ab' | list }} {{ {'a': 1} | list }} {{ (1,) | list }} {{ {'a': 1} | items | list }} {{ no | items | list }}"
join:
  files: *people
  sls: "{% from 'people.jinja' import people %}{{ [1, none, 'a'] | join }} {{ 'ab' | join('-') }} {{ people | join(', ', attribute='at.c') }} {{ {'a': 1, 'b': 2} | join(d=' ') }}"
sort:
  files: *people
  sls: |
    {% from 'people.jinja' import people %}{{ ['b', 'A', 'a'] | sort }} {{ ['b', 'A', 'a'] | sort(true, true) }} {{ {'b': 1, 'a': 2} | sort }}
    {{ people | sort(attribute='age,n') | map(attribute='n') | list }} {{ people | sort(attribute='age', reverse=true) | map(attribute='n') | list }}
dictsort:
  sls: "{% set d = {'b': 1, 'C': 0, 'a': 2} %}{{ d | dictsort }} {{ d | dictsort(true) }} {{ d | dictsort(by='value', reverse=true) }}"
groupby:
  files: *people
  sls: |
    {% from 'people.jinja' import people %}{% for age, group in people | groupby('age') %}{{ age }}:{{ group | length }} {% endfor %}
    {% for g in people | groupby('at.c') %}{{ g.grouper }}{{ g.list | map(attribute='n') | list }}{% endfor %} {{ people | groupby('vip', default=false) | map('first') | list }}
map:
  files: *people
  sls: |
    {% from 'people.jinja' import people %}{{ people | map(attribute='vip', default=0) | list }} {{ ['a'] | map('replace', 'a', 'b') | list }} {{ [[1, 2]] | map(attribute=1) | list }} {{ ['a-1'] | map('regex_replace', '-.', '') | list }}
select-and-reject:
  files: *people
  sls: |
    {{ [0, 1, '', 2] | select | list }} {{ range(5) | reject('odd') | list }} {{ [1, 5] | select('>', 2) | list }} {{ ['ab', 'b'] | select('match', 'a') | list }} {{ [1, 2] | reject('in', [1]) | list }}
    {% from 'people.jinja' import people %}{{ people | selectattr('vip', 'defined') | map(attribute='n') | list }} {{ people | rejectattr('age', 'eq', 3) | map(attribute='n') | first }}
    {{ 'yes' if [] | select else 'no' }}
generator-is-used-up:
  sls: "{% set g = [1, 2] | select %}{{ g | list }} {{ g | list }}"
  differs: the result of map or select can be read more than once
  ours:
    /0/return: "[1, 2] [1, 2]"
sum-min-max:
  files: *people
  sls: "{% from 'people.jinja' import people %}{{ [1, 2.5] | sum }} {{ people | sum('age') }} {{ [[1], [2]] | sum(start=[]) }} {{ [3, 1] | min }} {{ ['a', 'B'] | max }} {{ [1, 2] | avg }}"
batch-and-slice:
  sls: "{{ range(5) | batch(2) | list }} {{ range(3) | batch(2, 0) | list }} {{ range(5) | slice(2) | list }} {{ range(5) | slice(3, 'x') | list }} {{ range(4) | slice(2, 'x') | list }}"
attr:
  sls: "{{ ('a' | attr('upper'))() }} {{ {'a': 1} | attr('a') is defined }} {{ namespace(a=1) | attr('a') }}"
pprint:
  sls: "{{ {'b': [1, none], 'a': 'x'} | pprint }} {{ {'k': range(40) | list} | pprint }}"
random-from-one:
  sls: "{{ [7] | random }} {{ 8 | random_str | length }} {{ 99 | random_hash | length }} {{ [1, 1] | random_shuffle }} {{ [1, 1, 1] | random_sample(2) }}"

yaml:
  sls: |
    {{ {'b': [1, none, true, 1.0, 1e20], 'a': {'k': 'v'}, 'e': [], 'f': {}} | yaml }}
    {{ 'text' | yaml }} {{ 1 | yaml }} {{ none | yaml }} {{ '' | yaml }} {{ (1, 2) | yaml }}
yaml-quotes-what-would-change:
  sls: |
    {{ ['yes', '1', '0644', '1.0', '1e3', '~', 'a: b', '#x', 'a #b', '*', '2020-01-01', '22:22', ' a', "it's", 'é', 'a\nb', '=', '- a', 'a,b', '089', 'y'] | yaml }}
yaml-in-block-style:
  sls: |
    {{ {'b': [1, {'x': [2]}], 'a': 'l1\nl2\n', 'c': {}} | yaml(false) }}
    {{ {'a': [1], 'b': {'c': 1}} | yaml(flow_style=none) }}
yaml-long-lines:
  sls: |
    {{ (['a-package-name'] * 12) | yaml }}
    {{ {'k': 'word ' * 30} | yaml(false) }}
yaml-of-one-list-twice:
  sls: "{% set l = [1] %}{{ {'a': l, 'b': l} | yaml }}"
  differs: it is written twice, where Salt writes an alias
  ours:
    /0/return: "{a: [1], b: [1]}"
yaml-keeps-the-order-of-pillar:
  files: {pillar/top.sls: "base: {'*': [p]}", pillar/p.sls: "k: {z: 1, a: {y: 1, b: 2}}"}
  sls: "{{ pillar.k | yaml }} {{ salt['pillar.get']('k') | yaml }} {{ pillar.k }} {{ pillar.k | json }} {{ ('{z: 1, a: 2}' | load_yaml) | yaml }}"
yaml-of-keys-that-cannot-be-sorted:
  sls: "{{ {'b': 1, 2: 2, 'a': 3} | yaml }}"
yaml-scalars:
  sls: |
    {{ 'a"b\né' | yaml_dquote }} {{ "it's" | yaml_squote }} {{ 1 | yaml_dquote }} {{ 'a\nb' | yaml_squote }}
    {{ ['x', 'é', 1, 1.5, none, true, ''] | map('yaml_encode') | join(' ') }}
dict-to-sls-yaml-params:
  sls: "{{ {'name': 'a', 'l': [1]} | dict_to_sls_yaml_params }} {{ {'name': 'a'} | dict_to_sls_yaml_params(flow_style=true) }}"
json:
  sls: |
    {{ {'b': [1, none, true, 1.0], 'a': 'é<"\n'} | json }} {{ {'b': 1, 'a': 2} | json(sort_keys=false) }} {{ {1: 2} | json }}
    {{ {'a': [1], 'b': {}} | json(indent=2) }}
tojson:
  sls: |
    {{ {'b': "é<'&", 'a': (1,)} | tojson }} {{ [1] | tojson(indent=1) }} {{ none | tojson }} {{ '😀' | tojson }}
load:
  sls: |
    {{ 'a: [1, 010, on]' | load_yaml }} {{ '' | load_yaml }} {{ '{"a": [1e3, null, "\\u00e9"]}' | load_json }} {{ 'x' | load_text }}
sequence:
  sls: "{{ 'a' | sequence }} {{ [1] | sequence }} {{ none | sequence }} {{ {'a': 1} | sequence }} {{ (1,) | sequence }}"
to-bool:
  sls: "{{ ['yes', 'True', '1', 'no', 'on', 1, 0, -1, none, [], [0], {}, true, 1.5] | map('to_bool') | list }}"
to-bool-of-undefined:
  sls: "{{ pillar.nothing | to_bool }}"
to-num-beyond-64-bits:
  sls: "{{ '18446744073709551615' | to_num }}"
  says: 64 bits
  differs: it is refused
  ours:
    /0: {exit: 1, error: true}
to-num:
  sls: "{{ ['1', '1.5', 'x', 2] | map('to_num') | list }} {{ '0xff' | is_hex }} {{ 'fg' | is_hex }}"
exactly-true:
  sls: "{{ [1, 0, 'a'] | exactly_n_true(2) }} {{ [1, 1] | exactly_one_true }}"
quote:
  sls: |
    {{ ['a', 'a b', "it's", '', '$x;', 'é', 'a=b,c/d'] | map('quote') | join(' ') }}
regex-search-and-match:
  sls: |
    {{ 'abc' | regex_search('(b)(x)?') }} {{ 'abc' | regex_match('b') }} {{ 'abc' | regex_match('(A)', ignorecase=true) }} {{ 'a\nb' | regex_search('^(b)', multiline=true) }} {{ 'abc' | regex_search('b') }}
regex-replace:
  sls: |
    {{ 'a1b22' | regex_replace('(\\d+)', '<\\1>') }} {{ 'a\nb' | regex_replace('^', '#', multiline=true) }} {{ 'ab' | regex_replace('(?P<x>a)(?=b)', '\\g<x>$1') }} {{ 'a.b-c d_' | regex_escape }}
regex-with-a-long-repeat:
  sls: |
    {{ 'sys-net.example' | regex_match('^[\\w.-]{1,255}$') }}
regex-with-a-long-repeat-outside-ascii:
  sls: |
    {{ 'é' | regex_replace('\\w{1,255}', 'x') }}
  says: too large for text outside ASCII
  differs: it is refused
  ours:
    /0: {exit: 1, error: true}
sets-from-lists:
  sls: "{{ [3, 1, 3] | unique }} {{ [3, 1] | union([1, 2]) }} {{ [3, 1] | intersect([1]) }} {{ [3, 1] | difference([1]) }} {{ [3, 1] | symmetric_difference([1, 2]) }} {{ [[1], [1]] | unique }}"
sets-from-others:
  sls: "{{ (1, 1) | unique }} {{ [2, 1, 2] | select | unique | sort }} {{ {'a': 1}.keys() | difference(['b']) | list }} {{ ['a', 'A'] | unique }}"
sets-from-a-generator-and-a-list:
  sls: "{{ ['a', 'b'] | select | difference(['a']) }} {{ ['a'] | map('upper') | intersect(['A']) }} {{ (1, 2) | difference((1,)) }} {{ {'a': 1}.values() | unique }}"
flatten:
  sls: "{{ [1, [2, [3, none]]] | flatten }} {{ [1, [2, [3]]] | flatten(1) }} {{ [none, [1]] | flatten(preserve_nulls=true) }}"
list-questions:
  sls: "{{ [] | is_list }} {{ () | is_list }} {{ 'a' | is_iter }} {{ {} | is_iter }} {{ 'b' | substring_in_list(['abc']) }} {{ ['b', 'A'] | sorted_ignorecase }} {{ 'a b' | contains_whitespace }}"
compare:
  sls: "{{ [1, 2] | compare_lists([2, 3]) }} {{ {'a': 1} | compare_dicts({'a': 2}) }} {{ {} | compare_dicts({'b': 2}) }}"
itertools:
  sls: |
    {{ [1, 2] | zip('ab') | list }} {{ [1] | zip_longest('ab', fillvalue=0) | list }} {{ [1, 2] | product('ab') | list }} {{ 'abc' | compress([1, 0, 1]) | list }}
    {{ [1, 2, 3] | permutations(2) | list }} {{ [1, 2, 3] | combinations(2) | list }} {{ [1, 2] | combinations_with_replacement(2) | list }}
traverse:
  sls: "{% set d = {'a': {'b': [5, {'c': 6}]}} %}{{ d | traverse('a:b:0') }} {{ d | traverse('a:b:c') }} {{ d | traverse('a:x', 'no') }} {{ d | traverse('a/b', delimiter='/') }} {{ d | traverse('z') }}"
traverse-gives-the-value-itself:
  sls: "{% set d = {'a': [{'b': []}]} %}{% do (d | traverse('a:0:b')).append(1) %}{{ d }} {{ {1: [{2: 'x'}]} | traverse('1:2') }} {{ [1, 2] | traverse(-1) }}"
dict-key-values:
  sls: |
    {% set d = {} %}{% do d | set_dict_key_value('a:b', 1) %}{% do d | append_dict_key_value('a:l', 1) %}{% do d | extend_dict_key_value('a:l', [2]) %}{{ d | update_dict_key_value('a.m', {'k': 1}, delimiter='.') }}
entries:
  sls: "{{ {'a': 1} | to_entries }} {{ [{'key': 'a', 'value': 1}] | from_entries }}"
case-styles:
  sls: "{{ 'camelCaseHTTPText' | to_snake_case }} {{ 'snake_case_text' | to_camelcase }} {{ 'a_b' | to_camelcase(uppercamel=true) }}"
digests:
  sls: "{{ 'é' | md5 }} {{ 'a' | sha1 }} {{ 'a' | sha256 }} {{ 'a' | sha512 }} {{ 'a' | uuid }} {{ 'a' | hmac_compute('k') }} {{ 'a' | hmac('k', 'x') }}"
base64:
  sls: "{{ 'é' | base64_encode }} {{ 'w6k=' | base64_decode }} {{ ('a' * 70) | base64_encode }} {{ 'é' | to_bytes }} {{ ['a'] | json_encode_list }}"
strftime:
  sls: "{{ 1040817600 | strftime }} {{ '1040817600' | date_format('%d.%m.%y %j %b') }}"
strftime-as-in-c:
  sls: "{{ 1040817600 | strftime('%x|%z|%Z|%%c') }} {{ (1040817600 | strftime('%c')).split(' ')[:3] }}"
human-to-bytes:
  sls: "{{ ['1K', '2 GiB', '1.5M', 10, '1GB'] | map('human_to_bytes') | list }} {{ '1GB' | human_to_bytes(handle_metric=true) }}"
path-join:
  sls: "{{ '/etc' | path_join('a', '/b', '../c') }} {{ 'a/' | path_join('b/') }}"
files:
  files: {work/text: "a\n", work/empty: ''}
  sls: "{{ '@WORK@/text' | is_text_file }} {{ '@WORK@/text' | is_bin_file }} {{ '@WORK@/empty' | is_empty }} {{ '@WORK@/text' | file_hashsum }} {{ '@WORK@' | list_files | sort }} {{ 'no-such-program' | which }} {{ 'root' | get_uid }}"
addresses:
  sls: "{{ ['10.0.0.1', '10.0.0.0/8', '::1', 'x', '1.2.3'] | map('is_ip') | list }} {{ '::1' | is_ipv4 }} {{ '::1' | is_ipv6 }}"
addresses-with-a-mask-or-zone:
  sls: "{{ ['10.0.0.1/255.255.255.0', '10.0.0.1/0.0.0.255', '10.0.0.1/255.0.255.0', '10.0.0.1/+8', 'fe80::1%eth0', '10.0.0.1%eth0', '::1/255.0.0.0'] | map('is_ip') | list }}"
mysql-to-dict:
  sls: "{{ ['+----+', '| id | name | load |', '+----+', '| 1 | a b | 1.5 |', '', '| 2 | NULL | |', '+----+'] | mysql_to_dict('id') }}"
mysql-to-dict-of-a-short-row:
  sls: "{{ ['| id | a | b |', '| 1 |'] | mysql_to_dict('id') }}"
  says: too short
xml:
  sls: |
    {{ {'a': {'n': 1, 'xmlns': 'u', 'b': [{'k': none, 'q': '"'}, '<é&>', 2, ''], 'c': {'d': {}}}} | xml }}{{ {'a': 'text'} | xml }}
xml-with-a-bad-name:
  sls: "{{ {'a b': 1} | xml }}"
  says: "'a b' is not a name"
xml-with-two-roots:
  sls: "{{ {'a': 1, 'b': 2} | xml }}"
  says: one key
  differs: it is refused, where Salt drops all but the last
  ours:
    /0: {exit: 1, error: true}
urlize:
  sls: |
    {{ 'https://a.example/x?y=1&z=2, (www.b.example) <c@d.example>. ab.org/a_(b)) mailto:f@g.example http://192.0.2.1:80/ http://[::1] ftp://x.example a.b www.a@b.example' | urlize }}
    {{ 'http://a.example/long ftp://x tel:' | urlize(10, true, '_b"', 'z a', ['ftp://', 'tel:']) }}
method-call:
  sls: "{{ 'a b' | method_call('split') }} {{ ['a.b'] | map('method_call', 'split', '.', 1) | list }} {{ 'x' | skip }}|"
whitelist-and-blacklist:
  sls: "{{ 'ab' | check_whitelist_blacklist(whitelist=['a*']) }} {{ 'ab' | check_whitelist_blacklist(blacklist=['a.']) }} {{ 'ab' | check_whitelist_blacklist }}"
