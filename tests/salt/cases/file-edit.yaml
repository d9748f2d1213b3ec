_defaults:
  comments: true
  run: [state.sls case test=True, state.sls case, state.sls case, state.sls case test=True]

append:
  files:
    salt/part.j2: "{{ word }}\n"
    work/plain: "1\n2\n3\n4\nno newline"
    work/spaced: "key  =   value\n# commented\n"
    work/literal: "a  b\n"
    work/template: ""
  sls: |
    @WORK@/plain: {file.append: [text: [one, "two\nthree\n", 4]]}
    @WORK@/spaced: {file.append: [text: ["key = value", commented, "export PATH=\"$PATH:/x\" # it's (new)"]]}
    @WORK@/literal: {file.append: [text: a b, ignore_whitespace: False]}
    @WORK@/template: {file.append: [source: "salt://part.j2", context: {word: hi}]}
    @WORK@/a/new: {file.append: [text: first, makedirs: True]}
    @WORK@/no/parent: {file.append: [text: first]}

prepend:
  files: {salt/a: "a\n", salt/b: "b\n", work/plain: "old\nthere\n", work/sources: "x\n"}
  sls: |
    @WORK@/plain: {file.prepend: [text: [one, there, two]]}
    @WORK@/sources: {file.prepend: [sources: ["salt://a", "salt://b"]]}
    @WORK@/a/new: {file.prepend: [text: first, makedirs: True]}
    @WORK@/no/parent: {file.prepend: [text: first]}

prepend-header:
  files: {work/file: "x\n#!/bin/sh\n"}
  run: [state.sls case test=True, state.sls case, state.sls case]
  sls: |
    @WORK@/file: {file.prepend: [text: "#!/bin/sh", header: True]}

replace:
  files:
    work/groups: "deb http://a\nDEB http://b\n#deb http://c\n"
    work/count: "a a a\n"
    work/append: "x"
    work/prepend: "x\n"
    work/literal: "path\n"
    work/real: "a\n"
  setup: ln -s real link
  sls: |
    @WORK@/groups:
      file.replace: [pattern: '^(?P<kind>deb)\s+http:(?=//)', repl: '\g<kind> \1+https:', flags: [IGNORECASE, MULTILINE]]
    @WORK@/count: {file.replace: [pattern: a, repl: 1, count: 2, backup: False]}
    @WORK@/append: {file.replace: [pattern: ^k=.*, repl: k=v, append_if_not_found: True, backup: .old]}
    @WORK@/prepend: {file.replace: [pattern: nothing, repl: r, prepend_if_not_found: True, not_found_content: head, show_changes: False]}
    @WORK@/literal: {file.replace: [pattern: path, repl: 'C:\new', backslash_literal: True]}
    @WORK@/link: {file.replace: [pattern: a, repl: b]}
    @WORK@/ignored: {file.replace: [pattern: a, repl: b, ignore_if_missing: True]}
    @WORK@/missing: {file.replace: [pattern: a, repl: b]}

replace-failures:
  comments: false
  files: {work/file: "a\n"}
  setup: printf 'a\0' > binary
  run: [state.sls case]
  says: [invalid regular expression, binary file, Invalid re flag]
  sls: |
    pattern: {file.replace: [name: "@WORK@/file", pattern: "(", repl: b]}
    group: {file.replace: [name: "@WORK@/file", pattern: a, repl: '\2']}
    flag: {file.replace: [name: "@WORK@/file", pattern: a, repl: b, flags: [LOUD]]}
    binary: {file.replace: [name: "@WORK@/binary", pattern: a, repl: b]}

line:
  setup: for f in delete replace after before between start end ensure; do printf 'a\n  b\nc\nb\n' > $f; done; printf 'a\nz' > unended
  sls: |
    @WORK@/delete: {file.line: [mode: delete, match: b]}
    @WORK@/replace: {file.line: [mode: replace, match: '^\s+b', content: new]}
    @WORK@/after: {file.line: [mode: insert, after: ^a, content: new]}
    @WORK@/before: {file.line: [mode: insert, before: ^c$, content: new]}
    @WORK@/between: {file.line: [mode: ensure, after: ^a, before: ^c, content: new]}
    @WORK@/start: {file.line: [mode: insert, location: start, content: new]}
    @WORK@/end: {file.line: [mode: insert, location: end, content: new]}
    @WORK@/ensure: {file.line: [mode: ensure, before: ^a, content: new, show_changes: False]}
    @WORK@/unended: {file.line: [mode: ensure, after: z, content: new]}
    @WORK@/missing: {file.line: [mode: delete, match: b]}
    no-mode: {file.line: [name: "@WORK@/delete", content: b]}

line-creating-and-failing:
  differs: Salt shows the diff of a file that only its owner may read.
  ours:
    /0/states/0/changes/diff: "<hidden: only its owner may read the file>"
  comments: false
  files: {work/file: "a\na\n"}
  run: [state.sls case]
  sls: |
    @WORK@/new: {file.line: [mode: insert, location: start, content: new, create: True, file_mode: 600]}
    ambiguous: {file.line: [name: "@WORK@/file", mode: insert, after: a, content: new]}
    nowhere: {file.line: [name: "@WORK@/file", mode: ensure, after: z, content: new]}

line-that-was-indented:
  differs: Salt does not recognise a line that it indented itself, and adds it again on every run.
  ours:
    /1/files: (absent)
    /1/states/0/changes/diff: (absent)
    /1/states/0/comment: "No changes needed to be made"
  files: {work/file: "  a\n"}
  run: [state.sls case, state.sls case]
  says: [No changes needed]
  sls: |
    @WORK@/file: {file.line: [mode: ensure, after: a, content: new]}

blockreplace:
  files:
    salt/part: "{{ 6 * 7 }}\n"
    work/there: "a\n  # BEGIN here\nold\n  # END here\nb\n"
    work/append: "a"
    work/prepend: "a\r\n"
    work/before: "a\nb\n"
    work/after: "a\nb\n"
    work/unmarked: "a\n"
  comments: false
  sls: |
    @WORK@/there: {file.blockreplace: [marker_start: "# BEGIN", marker_end: "# END", content: "one\ntwo\n"]}
    @WORK@/append: {file.blockreplace: [content: x, append_if_not_found: True, backup: False]}
    @WORK@/prepend: {file.blockreplace: [content: "x\ny", prepend_if_not_found: True]}
    @WORK@/before: {file.blockreplace: [source: "salt://part", insert_before_match: ^b]}
    @WORK@/after: {file.blockreplace: [content: "x\n", append_newline: True, insert_after_match: a, show_changes: False]}
    @WORK@/unmarked: {file.blockreplace: [content: x]}
    @WORK@/missing: {file.blockreplace: [content: x]}

comment-and-uncomment:
  files:
    work/comment: "a=1\nb=2\na=3\n"
    work/semicolon: "a=1\n"
    work/uncomment: "#a=1\n## a=2\n#b=3\n"
  sls: |
    @WORK@/comment: {file.comment: [regex: ^a=.$]}
    @WORK@/semicolon: {file.comment: [regex: a=, char: ";", backup: False]}
    @WORK@/uncomment: {file.uncomment: [regex: ^a=1]}
    ignored: {file.comment: [name: "@WORK@/comment", regex: z, ignore_missing: True]}
    not-found: {file.comment: [name: "@WORK@/comment", regex: z]}
    not-found-either: {file.uncomment: [name: "@WORK@/comment", regex: z]}
    @WORK@/missing: {file.uncomment: [regex: z]}

keyvalue:
  files:
    work/plain: "a=1\nb=2\na=3\nab=4\n"
    work/sshd: "#PermitRootLogin yes\nport 22\n"
    work/prepend: "x=1\n"
  comments: false
  sls: |
    @WORK@/plain: {file.keyvalue: [key_values: {a: 5, b: "2", c: new}, append_if_not_found: True]}
    @WORK@/sshd:
      file.keyvalue: [key_values: {PermitRootLogin: "no", Port: "23"}, separator: " ", uncomment: "# ", key_ignore_case: True]
    @WORK@/prepend: {file.keyvalue: [key_values: {a: "1", b: "2"}, prepend_if_not_found: True]}
    @WORK@/created: {file.keyvalue: [key: a, value: b, create_if_missing: True]}
    @WORK@/ignored: {file.keyvalue: [key: a, value: b, ignore_if_missing: True]}
    @WORK@/missing: {file.keyvalue: [key: a, value: b]}
