_defaults:
  run: [state.sls case test=True, state.sls case, state.sls case, state.sls case test=True]
  setup: for name in one two; do printf 'top = 1\n\n[main]\n# why\na = 1\nb=2\n\n[other]\nc = 3\n' > $name; done

options-present:
  sls: |
    @WORK@/one: {ini.options_present: [sections: {top: 2, main: {a: 1, b: two, new: True}, added: {x: y z}}]}
    @WORK@/two: {ini.options_present: [sections: {main: {a: 5}}, no_spaces: True]}

strict:
  sls: |
    @WORK@/one: {ini.options_present: [sections: {main: {a: 2}}, strict: True]}

another-separator-and-a-new-file:
  setup: "printf '[main]\\na: 1\\n' > colon"
  run: [state.sls case, state.sls case, state.sls case test=True]
  sls: |
    @WORK@/colon: {ini.options_present: [sections: {main: {b: 2}}, separator: ":"]}
    @WORK@/new: {ini.options_present: [sections: {main: {a: 1}}]}

options-absent:
  sls: |
    @WORK@/one: {ini.options_absent: [sections: {main: [b, never], nowhere: [a]}]}

sections-absent:
  sls: |
    @WORK@/one: {ini.sections_absent: [sections: [other, never]]}

sections-present-dry-run:
  run: [state.sls case test=True]
  sls: |
    @WORK@/one: {ini.sections_present: [sections: [main, added]]}
    @WORK@/two: {ini.sections_present: [sections: [main]]}

sections-present:
  differs: Salt's ini.sections_present ends in a TypeError.
  ours:
    /0/exit: 0
    /0/states/0/changes/added: {after: {}, before: null}
    /0/states/0/result: true
    /0/files: {one: "file 0644 top = 1\n\n[main]\n# why\na = 1\nb = 2\n\n[other]\nc = 3\n\n[added]\n", two: "file 0644 top = 1\n\n[main]\n# why\na = 1\nb=2\n\n[other]\nc = 3\n"}
    /1/exit: 0
    /1/states/0/result: true
  run: [state.sls case, state.sls case]
  says: ['"added": {', No anomaly detected]
  sls: |
    @WORK@/one: {ini.sections_present: [sections: [main, added]]}

failures:
  setup: mkdir dir
  run: [state.sls case]
  says: [cannot read]
  sls: |
    @WORK@/no/parent: {ini.options_present: [sections: {main: {a: 1}}]}
    {% for function in ['options_present', 'options_absent', 'sections_present', 'sections_absent'] %}
    {{ function }}: {ini.{{ function }}: [name: "@WORK@/dir", sections: {main: {a: 1}}]}
    {% endfor %}

a-value-adds-no-section:
  differs: Salt writes the lines of a value as they are.
  ours:
    /0/exit: 2
    /0/files: (absent)
    /0/states/0/changes/main: (absent)
    /0/states/0/result: false
  run: [state.sls case]
  says: [reads as a heading]
  sls: |
    @WORK@/one: {ini.options_present: [sections: {main: {a: "1\n[other]\nc = 4"}}]}

functions:
  run:
    - ini.get_ini @WORK@/one
    - ini.get_section @WORK@/one main
    - ini.get_option @WORK@/one main b
    - ini.get_option @WORK@/one main never
    - "ini.set_option @WORK@/one '{main: {a: 7}}'"
    - ini.remove_option @WORK@/one main b
    - ini.remove_section @WORK@/one other
