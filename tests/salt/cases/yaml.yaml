# YAML as Salt reads it. JSON output would hide 1 from 1.0 and '1' as a key, so Jinja prints the data.
_defaults:
  run: >-
    slsutil.renderer default_renderer=jinja
    string="{{ salt.slsutil.renderer('salt://case.sls', default_renderer='yaml') }}"

booleans: {sls: "[yes, Yes, YES, yEs, no, on, On, oN, off, true, TRUE, tRue, y, n, 'yes']"}
nulls: {sls: "{a: ~, b: null, c: Null, d: NULL, e: None, f: , g: '', h: nil}"}
integers: {sls: "[0, 00, -0, +1, 1_000, 0x1f, 0X1f, 0b11, 0o17, -0x10, 9223372036854775807, 1__0, _1]"}
leading-zeros: {sls: "[0644, 0755, 010, -010, +010, 089, 0089, 0_7, 007, '0644', 0000]"}
base-sixty: {sls: "- 22:22\n- 80:80\n- 1:00:00\n- -1:30\n- 0:30\n- 1:30.5\n- 8080:22\n- 00:11:22\n"}
floats: {sls: "[1.0, 1.10, 1., .5, -.5, 1e3, 1.0e3, 1.0e+3, 1.e-2, .inf, -.INF, .nan, 1.2.3, 4.2, 1_0.5, 00.5]"}
dates-are-text: {sls: "- 2020-01-02\n- 2020-01-02 03:04:05\n- 2020-01-02T03:04:05Z\n- 2020-13-45\n"}
integer-beyond-64-bits:
  sls: "[123456789012345678901234567890]"
  differs: it stays text, with every digit
  ours:
    /0/return: "['123456789012345678901234567890']"
keys-have-types: {sls: "{1: a, 1.5: b, no: c, ~: d, '2': e, 010: f}"}
plain-text: {sls: "- a:b\n- a#b\n- a #b\n- http://x/y?z=1\n- -a\n- ?a\n- a, b\n- a 'b' \"c\"\n- é €\n- a\n  b\n\n  c\n"}
single-quotes: {sls: "- 'it''s'\n- 'a\\nb'\n- 'a\n  b\n\n  c'\n"}
double-quotes: {sls: "- \"a\\tb\\n\\\"\\\\ \\x41 \\u00e9 \\U0001F600 \\e \\0 \\/ \\_\"\n- \"a\\\n  b\"\n"}
literal-blocks: {sls: "a: |\n  x\n   y\n\nb: |-\n  x\n\nc: |+\n  x\n\nd: |2\n    x\n  # kept\ne: |\nf: 1\n"}
folded-blocks: {sls: "a: >\n  x\n  y\n\n  z\n    w\n  v\nb: >-\n  x\n  y\n"}
block-ends-the-file: {sls: "a: |\n  x\n  y"}
kept-block-ends-the-file: {sls: "a: |+\n  x\n\n  "}
folded-block-ends-the-file: {sls: "a: >\n  x\n "}
flow-collections: {sls: "a: {b: [1, {c: d}], e, 'f':1, g: h,}\ni: [a: 1, [], {}]\nj: [a:b, {k:v}]\n"}
python-notation: {sls: "a: {'k': ['x', None, True, (1, 2)], 'u': u'v'}\n"}
under-indented-flow: {sls: "a:\n  b: [1,\n2]\n  c: 'x\ny'\n"}
list-at-the-level-of-its-key: {sls: "a:\n- 1\n- - 2\n  - b: 3\n    c: 4\n-\n"}
argument-indented-too-little: {sls: "- context:\n  a: 1\n- defaults:\n    a: 1\n"}
explicit-key: {sls: "? a\n: 1\n? b\n"}
comments: {sls: "# c\na: 1 # c\n  # c\nb: \"x\"#c\n"}
document-markers: {sls: "%YAML 1.1\n---\na: 1\n...\n"}
only-comments: {sls: "# nothing\n"}
tab-after-a-colon: {sls: "a:\tb\nc: d\te\t\n"}
windows-line-ends: {sls: "a: |\r\n  x\r\n  y\r\nb: 'c\r\n  d'\r\n"}
byte-order-mark: {sls: "\uFEFFa: 1\n"}
aliases: {sls: "a: &x [1]\nb: *x\nc: &s text\n*s : 1\n"}
merge-key: {sls: "a: &a {x: 1, y: 2}\nb:\n  z: 0\n  <<: *a\n  y: 3\n"}
merge-of-several: {sls: "a: &a {x: 1}\nb: &b {y: 2}\nc: {<<: [*a, *b], z: 3}\nd: {<<: {k: 1}}\n"}
merge-of-a-merge: {sls: "a: &a {x: 1}\nb: &b {<<: *a, y: 2}\nc: {<<: *b, x: 3}\n"}
tags: {sls: "- !!str 1\n- !!int '1'\n- !!float 1\n- !!bool 'yes'\n- !!null ''\n- !!binary aGk=\n- !!python/unicode a\n- !!map {a: 1}\n- !!seq []\n"}
tag-that-means-text: {sls: "- ! 1\n- ! a\n"}

duplicate-key: {sls: "a: 1\nb: 2\na: 3\n", run: &refused state.show_sls case, says: ["case.sls:3", "conflicting ID 'a'"]}
duplicate-nested-key: {sls: "a:\n  test.nop:\n    - x: {k: 1, k: 2}\n", run: *refused, says: "case.sls:3"}
merges-that-overlap: {sls: "id:\n  test.nop:\n    - a: &a {x: 1}\n    - b: {<<: [*a, {x: 2}]}\n", run: *refused, says: "conflicting ID 'x'"}
second-document: {sls: "a: test.nop\n---\nb: test.nop\n", run: *refused, says: "single document"}
tab-as-indentation: {sls: "a:\n\ttest.nop\n", run: *refused, says: ["case.sls:2", "a tab"]}
colon-in-plain-text: {sls: "a:\n  test.nop:\n    - name: echo a: b\n", run: *refused, says: "case.sls:3"}
unclosed-quote: {sls: "a:\n  test.nop:\n    - name: 'x\nb: test.nop\n", run: *refused, says: "case.sls:3"}
unknown-escape: {sls: "a:\n  test.nop:\n    - name: \"\\d\"\n", run: *refused, says: "case.sls:3"}
bare-equals-sign: {sls: "a:\n  test.nop:\n    - name: =\n", run: *refused, says: "quote it"}
bare-star: {sls: "a:\n  test.nop:\n    - name: *default*\n", run: *refused, says: "case.sls:3"}
undefined-alias: {sls: "a:\n  test.nop:\n    - name: *x\n", run: *refused, says: "quote it"}
bare-percent-sign: {sls: "a:\n  test.nop:\n    - name: %x\n", run: *refused, says: "case.sls:3"}
unknown-tag: {sls: "a:\n  test.nop:\n    - name: !!python/name:os.getcwd ''\n", run: *refused, says: constructor}
mapping-as-a-key: {sls: "#!yaml\na:\n  test.nop:\n    - name: {{ x }}\n", run: *refused, says: "case.sls:4"}
control-character: {sls: "a: test.nop\n# \e\n", run: *refused, says: ["case.sls:2", "0x1b"]}
