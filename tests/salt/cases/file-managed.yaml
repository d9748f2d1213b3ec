_defaults:
  comments: true
  needs: root
  run: [state.sls case test=True, state.sls case, state.sls case, state.sls case test=True]

contents-in-every-form:
  files:
    pillar/top.sls: "base: {'*': [data]}"
    pillar/data.sls: "keys: {one: first, two: \"second\\n\"}"
  config: {grains: {motto: from grains}}
  sls: |
    @WORK@/text: {file.managed: [contents: "a\r\nb"]}
    @WORK@/list: {file.managed: [contents: [a, 2, true, ""], mode: 600]}
    @WORK@/number: {file.managed: [contents: 5, mode: '0755', user: daemon, group: 2]}
    @WORK@/no-newline: {file.managed: [contents: "a\n\n", contents_newline: False]}
    @WORK@/empty-text: {file.managed: [contents: ""]}
    @WORK@/empty: {file.managed: [mode: 0444]}
    @WORK@/pillar: {file.managed: [contents_pillar: "keys:one"]}
    @WORK@/pillars: {file.managed: [contents_pillar: [keys/one, keys/two], contents_delimiter: /]}
    @WORK@/grain: {file.managed: [contents_grains: motto]}
    @WORK@/not-created: {file.managed: [contents: a, create: False]}
    @WORK@/deep/er/file: {file.managed: [contents: a, makedirs: True, mode: 640, user: daemon]}
    @WORK@/own/dirs/file: {file.managed: [contents: a, makedirs: True, dir_mode: 700]}

sources:
  files:
    salt/motd: "Welcome\n"
    user/motd: "From user\n"
  setup: |
    echo local > local; chmod 751 local ../salt/motd
    sha256sum local > local.sum
  sls: |
    @WORK@/roots: {file.managed: [source: "salt://motd"]}
    @WORK@/other-env: {file.managed: [source: "salt://motd?saltenv=user", mode: 644, user: root, group: root]}
    @WORK@/by-saltenv: {file.managed: [source: "salt://motd", saltenv: user]}
    @WORK@/first-found: {file.managed: [source: ["salt://nothing", "@WORK@/nothing", "salt://motd", "@WORK@/local"]]}
    @WORK@/path: {file.managed: [source: "@WORK@/local", source_hash: "@WORK@/local.sum"]}
    @WORK@/url: {file.managed: [source: "file://@WORK@/local"]}
    @WORK@/kept-local-mode: {file.managed: [source: "@WORK@/local", mode: keep]}
    @WORK@/kept-mode: {file.managed: [source: "salt://motd", mode: keep]}

templates:
  files:
    salt/map.jinja: "{% set port = 22 %}"
    salt/conf.j2: |
      {% from 'map.jinja' import port %}{{ port }} {{ colour }} {{ size }} {{ grains.id }}
      {{ name }} {{ source }} {{ user }} {{ mode }} {{ saltenv }}
    work/local.j2: "{{ 6 * 7 }}\n"
  sls: |
    @WORK@/conf:
      file.managed:
        - source: salt://conf.j2
        - template: jinja
        - mode: 640
        - defaults: {colour: red, size: 1}
        - context: {colour: blue}
    @WORK@/local: {file.managed: [source: "@WORK@/local.j2", template: jinja]}
    @WORK@/inline: {file.managed: [contents: "{% raw %}{{ word }}{% endraw %}", template: jinja, context: {word: hi}]}

replacing-keeps-owner-and-mode:
  differs: Salt shows the diff of a file that only its owner may read.
  ours:
    /0/states/1/changes/diff: "<hidden: only its owner may read the file>"
    /1/states/1/changes/diff: "<hidden: only its owner may read the file>"
  files: {salt/new: "1\n2\n3\n4\nfive\n6\n7\n8\n9\n10\n11\n12\n13\nlast"}
  setup: |
    for f in source contents hidden kept only-mode behind-link; do seq 13 > $f; done
    chown daemon:daemon source; chmod 2750 source; ln -s behind-link link
  sls: |
    @WORK@/source: {file.managed: [source: "salt://new"]}
    @WORK@/contents: {file.managed: [contents: [1, 2], user: bin, mode: 600]}
    @WORK@/hidden: {file.managed: [contents: secret, show_changes: False]}
    @WORK@/kept: {file.managed: [contents: other, replace: False]}
    @WORK@/only-mode: {file.managed: [contents: {{ range(1, 14) | list }}, mode: 4755, group: daemon]}
    @WORK@/link: {file.managed: [contents: through]}

diffs-are-pythons:
  setup: |
    for n in $(seq 300); do echo "line $((n * n % 17))"; echo; done > long
    for n in $(seq 290); do echo "line $((n * n % 17 + n / 280))"; [ $((n % 90)) = 0 ] || echo; done > ../salt/long
    printf 'a\nb\nc\nd\na\nb\nx\nc\n' > moved; printf 'c\nd\nx\na\nb\nc\na\nb\n' > ../salt/moved
  run: [state.sls case]
  sls: |
    @WORK@/long: {file.managed: [source: "salt://long"]}
    @WORK@/moved: {file.managed: [source: "salt://moved"]}

binary-and-other-encodings:
  setup: |
    printf '\0\1\2' > ../salt/blob; printf '\0\1' > both; printf '\0' > to-text; echo text > to-binary
    printf 'caf\351 au lait\n' > latin
  run: [state.sls case, state.sls case]
  sls: |
    @WORK@/both: {file.managed: [source: "salt://blob"]}
    @WORK@/to-binary: {file.managed: [source: "salt://blob"]}
    @WORK@/to-text: {file.managed: [contents: text]}
    @WORK@/latin: {file.managed: [contents: thé au lait, encoding: latin-1]}
    @WORK@/wide: {file.managed: [contents: thé, encoding: utf-16]}
    @WORK@/narrow: {file.managed: [contents: thé, encoding: ascii, encoding_errors: replace]}

a-link-is-replaced-on-request:
  files: {salt/new: "new\n", work/behind: "old\n"}
  setup: ln -s behind link
  run: [state.sls case, state.sls case]
  sls: |
    @WORK@/link: {file.managed: [source: "salt://new", follow_symlinks: False]}

a-replaced-link-is-a-change:
  differs: Salt reports no change when it replaces a link that led to the right contents.
  ours:
    /0/states/0/changes/diff: "Replace symbolic link with regular file"
    /0/states/0/comment: "File @WORK@/link updated"
  files: {salt/new: "new\n", work/behind: "new\n"}
  setup: ln -s behind link
  run: [state.sls case]
  says: [Replace symbolic link with regular file]
  sls: |
    @WORK@/link: {file.managed: [source: "salt://new", follow_symlinks: False]}

the-mode-of-a-file-url-is-kept:
  differs: Salt keeps the mode of a source that is a path, but not of a file URL.
  ours:
    /0/files/to: "file 0751 "
    /0/states/0/changes/mode: "0751"
  setup: touch from; chmod 751 from
  run: [state.sls case]
  says: ['"mode": "0751"']
  sls: |
    @WORK@/to: {file.managed: [source: "file://@WORK@/from", mode: keep]}

permissions-alone:
  files: {work/file: "text\n"}
  run: [state.sls case, state.sls case, state.sls case test=True]
  sls: |
    @WORK@/file: {file.managed: [mode: 600, user: daemon]}

check-cmd:
  files: {work/refused: "old\n", work/passed: "old\n"}
  run: [state.sls case, state.sls case]
  sls: |
    @WORK@/refused: {file.managed: [contents: bad, check_cmd: grep -c good]}
    @WORK@/never: {file.managed: [contents: bad, check_cmd: grep -q good]}
    @WORK@/passed: {file.managed: [contents: good, check_cmd: grep -q good, tmp_ext: .conf]}

backup-in-the-cache:
  files: {work/file: "old\n"}
  run: [state.sls case, "$ find @ROOT@ -path '*file_backup*' -name 'file_*_20??' -exec cat {} +"]
  sls: |
    @WORK@/file: {file.managed: [contents: new, backup: minion]}

failures:
  files: {work/dir/keep: "", work/local: "local\n"}
  run: [state.sls case]
  sls: |
    relative: {file.managed: [contents: a]}
    @WORK@/dir: {file.managed: [contents: a]}
    @WORK@/no/parent: {file.managed: [contents: a]}
    @WORK@/user: {file.managed: [contents: a, user: no-such-user]}
    @WORK@/accounts: {file.managed: [contents: a, user: no-such-user, group: no-such-group]}
    @WORK@/both: {file.managed: [contents: a, source: "salt://case.sls"]}
    @WORK@/two: {file.managed: [contents: a, contents_pillar: b]}
    @WORK@/no-pillar: {file.managed: [contents_pillar: nothing]}
    @WORK@/not-empty: {file.managed: [contents: "", allow_empty: False]}
    @WORK@/no-source: {file.managed: [source: "salt://nothing"]}
    @WORK@/no-sources: {file.managed: [source: ["salt://nothing"]]}
    @WORK@/no-local: {file.managed: [source: "@WORK@/nothing"]}

failures-in-our-words:
  comments: false
  files: {salt/broken.j2: "{{ nothing }}", work/local: "local\n"}
  run: [state.sls case]
  says: [does not match actual checksum, broken.j2]
  sls: |
    @WORK@/template: {file.managed: [source: "salt://broken.j2", template: jinja]}
    @WORK@/short-hash: {file.managed: [source: "@WORK@/local", source_hash: abc]}
    @WORK@/wrong-hash: {file.managed: [source: "@WORK@/local", source_hash: "md5=d41d8cd98f00b204e9800998ecf8427e"]}
  ignore: [changes]

dry-run-with-an-account-to-come:
  files: {work/old: "a\n"}
  run: [state.sls case test=True]
  sls: |
    @WORK@/new: {file.managed: [contents: a, user: no-such-user]}
    @WORK@/old: {file.managed: [contents: a, user: no-such-user]}
    @WORK@/no-source: {file.managed: [source: "salt://nothing"]}

dry-run-of-permissions-alone:
  differs: Salt words the comment otherwise when only the mode is wrong.
  ours:
    /0/states/0/comment: "The file @WORK@/file is set to be changed\nNote: No changes made, actual changes may\nbe different due to other states."
  files: {work/file: "text\n"}
  run: [state.sls case test=True]
  says: [is set to be changed]
  sls: |
    @WORK@/file: {file.managed: [mode: 600]}

serialize:
  files:
    pillar/top.sls: "base: {'*': [data]}"
    pillar/data.sls: "app: {b: 1, a: [x]}"
    work/merged.json: '{"keep": 1, "deep": {"old": 1, "same": 2}}'
  sls: |
    @WORK@/data.yaml: {file.serialize: [dataset: {b: [1, "yes"], a: {z: é, y: null}}, mode: 600]}
    @WORK@/data.json: {file.serialize: [dataset: {b: [1, "yes"], a: {z: é, y: null}}, serializer: json]}
    @WORK@/encoded.yaml: {file.serialize: [dataset: {b: é, a: [{d: 1, c: 2}]}, encoding: utf-8, serializer_opts: [sort_keys: False]]}
    @WORK@/wide.json: {file.serialize: [dataset: {b: 1, a: 2}, formatter: json, serializer_opts: [indent: 4, sort_keys: False]]}
    @WORK@/sub/pillar.json: {file.serialize: [dataset_pillar: app, serializer: json, makedirs: True]}
    @WORK@/merged.json:
      file.serialize: [dataset: {deep: {old: 3, same: 2}, added: {x: 1}}, serializer: json, merge_if_exists: True]
    @WORK@/fails: {file.serialize: []}

accumulated:
  files:
    salt/list.j2: "{% for line in accumulator.lines %}{{ line }}\n{% endfor %}"
    work/block: "top\n"
  run: [state.sls case test=True, state.sls case, state.sls case]
  sls: |
    one: {file.accumulated: [name: lines, filename: "@WORK@/list", text: [a, b], require_in: [file: list]]}
    two: {file.accumulated: [name: lines, filename: "@WORK@/block", text: c, require_in: [file: block]]}
    list: {file.managed: [name: "@WORK@/list", source: "salt://list.j2", template: jinja]}
    block: {file.blockreplace: [name: "@WORK@/block", content: own, append_if_not_found: True]}
    orphan: {file.accumulated: [filename: "@WORK@/list", text: d]}

other-arguments-are-variables:
  files:
    salt/dir/policy: "{{ tag }} {{ vaults | join('+') }} {{ force }} {{ a }} {{ b }}\n"
    salt/script: "#!/bin/sh\necho {{ tag }}\n"
  sls: |
    @WORK@/one:
      file.managed: &arguments
        - source: salt://dir/policy
        - template: jinja
        - tag: mail
        - vaults: [x, y]
        - force: True
        - a: loses
        - b: loses
        - defaults: {a: default}
        - context: {b: context}
    @WORK@/many:
      file.recurse: [source: salt://dir, template: jinja, tag: t, vaults: [], force: 0, a: 1, b: 2]
    salt://script:
      cmd.script: [template: jinja, tag: said]
    @WORK@/inline:
      file.managed: [contents: "{% raw %}{{ tag | default('unseen') }}{% endraw %}", template: jinja, tag: mail]
  ignore: [pid]
  run: [state.sls case, state.sls case]
near-miss-that-its-template-reads:
  files:
    salt/text: "{{ dirmode }}\n"
  sls: |
    @WORK@/one: {file.managed: [source: salt://text, template: jinja, dirmode: 700]}
