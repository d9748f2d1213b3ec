# Patches, empty directories, hard links, the cache and the plainer serializers.
_defaults:
  comments: true
  run: [state.sls case test=True, state.sls case, state.sls case, state.sls case test=True]

_patches: &patches
  salt/one.patch: "--- a/one\n+++ b/one\n@@ -1,2 +1,2 @@\n keep\n-old\n+new\n"
  salt/template.patch: "--- one\n+++ one\n@@ -1,2 +1,2 @@\n keep\n-old\n+{{ word }}\n"
  salt/tree.patch: "--- a/one\n+++ b/one\n@@ -1,2 +1,2 @@\n keep\n-old\n+new\n--- a/sub/two\n+++ b/sub/two\n@@ -1 +1,2 @@\n two\n+more\n"
  work/one: "keep\nold\n"
  work/other: "keep\nold\n"
  work/unfit: "something\nelse\n"
  work/tree/one: "keep\nold\n"
  work/tree/sub/two: "two\n"

patch-a-file:
  needs: patch
  ignore: [pid, stdout]
  files: *patches
  sls: |
    @WORK@/one: {file.patch: [source: "salt://one.patch"]}
    @WORK@/other: {file.patch: [source: "salt://template.patch", template: jinja, context: {word: given}]}

patch-a-directory:
  needs: patch
  ignore: [pid, stdout]
  files: *patches
  run: [state.sls case test=True, state.sls case, state.sls case]
  sls: |
    @WORK@/tree: {file.patch: [source: "salt://tree.patch", strip: 1]}

patch-failing:
  needs: patch
  comments: false
  files: *patches
  run: [state.sls case]
  says: [would not apply cleanly, "not allowed: -o", does not exist]
  sls: |
    @WORK@/unfit: {file.patch: [source: "salt://one.patch"]}
    @WORK@/one: {file.patch: [source: "salt://one.patch", options: "-o /x"]}
    @WORK@/missing: {file.patch: [source: "salt://one.patch"]}
    @WORK@/other: {file.patch: [source: "salt://none.patch"]}
    @WORK@/tree: {file.patch: [source: "salt://tree.patch"]}

pruned:
  setup: mkdir -p empty deep/a/b deep/c
  sls: |
    @WORK@/empty: {file.pruned: []}
    @WORK@/deep: {file.pruned: [recurse: True]}
    @WORK@/missing: {file.pruned: []}

pruned-around-a-file:
  comments: false
  ignore: [errors]
  setup: mkdir -p full partly/empty; touch full/file partly/file
  run: [state.sls case]
  sls: |
    @WORK@/full: {file.pruned: []}
    @WORK@/partly: {file.pruned: [ignore_errors: True]}

rmdir:
  setup: mkdir -p empty deep/a full; touch full/file
  run: [file.rmdir @WORK@/empty, file.rmdir @WORK@/full, file.rmdir @WORK@/deep recurse=True verbose=True]

hardlink:
  files: {work/original: "a\n"}
  sls: |
    @WORK@/link: {file.hardlink: [target: "@WORK@/original"]}

hardlink-in-the-way:
  files: {work/original: "a\n", work/taken: "b\n", work/forced: "c\n"}
  run: [state.sls case]
  sls: |
    @WORK@/taken: {file.hardlink: [target: "@WORK@/original"]}
    @WORK@/forced: {file.hardlink: [target: "@WORK@/original", force: True]}
    @WORK@/nothing: {file.hardlink: [target: "@WORK@/missing"]}
    @WORK@/new/link: {file.hardlink: [target: "@WORK@/original", makedirs: True]}

decode:
  files: {work/old: "old\n"}
  sls: |
    @WORK@/new: {file.decode: [encoded_data: "bmV3Cg=="]}
    @WORK@/old: {file.decode: [encoded_data: "bmV3Cg==", checksum: sha256]}

decode-failing:
  comments: false
  run: [state.sls case]
  sls: |
    @WORK@/neither: {file.decode: []}
    @WORK@/no-pillar: {file.decode: [contents_pillar: nothing]}

cached:
  comments: false
  files:
    salt/file: "a\n"
    salt/gone.sls: "salt://file: {file.not_cached: []}"
    salt/missing.sls: "salt://none: {file.cached: []}"
  run: [state.sls case test=True, state.sls case, state.sls case, state.sls gone test=True, state.sls gone, state.sls gone, state.sls missing]
  sls: |
    salt://file: {file.cached: []}
  differs: Salt's dry run of file.not_cached deletes the file.
  ours:
    /3/states/0/result: null
    /4/states/0/changes/deleted: true

plainer-serializers:
  comments: false
  ignore: [diff]
  files: {work/merged.ini: "[one]\nKept: 1\n", work/merged.env: "kept:1\n"}
  run: [state.sls case, state.sls case]
  sls: |
    @WORK@/new.ini: {file.serialize: [serializer: configparser, dataset: {one: {Key: 1, lines: "a\nb"}, DEFAULT: {x: y}}]}
    @WORK@/merged.ini: {file.serialize: [serializer: configparser, dataset: {one: {added: two}}, merge_if_exists: True]}
    @WORK@/new.env: {file.serialize: [serializer: keyvalue, dataset: {A: "it's here", B: plain}, serializer_opts: [quoting: True]]}
    @WORK@/merged.env:
      file.serialize: [serializer: keyvalue, dataset: {added: two}, merge_if_exists: True,
                       serializer_opts: [separator: ":"], deserializer_opts: [separator: ":"]]
    @WORK@/new.py: {file.serialize: [serializer: python, dataset: {b: [1, True], a: null}]}

not-cached-failing:
  comments: false
  run: state.sls case
  sls: "salt://../../file: {file.not_cached: []}"
  says: "a URL with '..' cannot be cached"
  differs: Salt looks for it outside the cache.
  ours:
    /0/exit: 2
    /0/states/0/result: false

sections-with-defaults:
  comments: false
  ignore: [diff]
  files:
    work/merged.ini: "[DEFAULT]\nroot = /srv\n[one]\npath = %(root)s/%(leaf)s\n"
    salt/read: "{{ salt.slsutil.deserialize('configparser', '[DEFAULT]\\na = 1\\n[s]\\nb = %(A)s%%') | json }}"
  run:
    - state.sls case
    - state.sls case
    - slsutil.renderer salt://read default_renderer=jinja
  sls: |
    @WORK@/new.ini: {file.serialize: [serializer: configparser, dataset: {one: {a: 1}}, serializer_opts: [defaults: {B: two}]]}
    @WORK@/merged.ini:
      file.serialize: [serializer: configparser, dataset: {one: {added: two}}, merge_if_exists: True, deserializer_opts: [defaults: {leaf: www}]]

property-lists:
  comments: false
  ignore: [diff]
  files:
    work/merged.plist: <plist><dict><key>at</key><date>2020-01-02T03:04:05Z</date><key>raw</key><data>AP8=</data></dict></plist>
    work/broken.plist: <plist><dict>
    salt/broken.sls: "@WORK@/broken.plist: {file.serialize: [serializer: plist, dataset: {a: 1}, merge_if_exists: True]}"
  run: [state.sls case, state.sls case, state.sls broken]
  sls: |
    @WORK@/new.plist: {file.serialize: [serializer: plist, dataset: {b: [1, True, 1.5], a: "<é>"}]}
    @WORK@/binary.plist: {file.serialize: [serializer: plist, dataset: {a: {b: 1}}, serializer_opts: [fmt: FMT_BINARY], merge_if_exists: True]}
    @WORK@/merged.plist: {file.serialize: [serializer: plist, dataset: {added: two}, merge_if_exists: True]}

a-source-is-kept-when-asked:
  files:
    salt/file: "a\n"
    salt/drop.sls: "@WORK@/other: {file.managed: [source: 'salt://file', keep_source: False]}"
  run: [state.sls case, cp.is_cached salt://file, state.sls drop, cp.is_cached salt://file]
  sls: "@WORK@/made: {file.managed: [source: 'salt://file', keep_source: True]}"
