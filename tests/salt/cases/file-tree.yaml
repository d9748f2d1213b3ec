_defaults:
  comments: true
  needs: root
  run: [state.sls case test=True, state.sls case, state.sls case, state.sls case test=True]

directory:
  files: {work/old/keep: ""}
  sls: |
    @WORK@/plain: file.directory
    @WORK@/slash/: {file.directory: [mode: 700, user: daemon, group: daemon]}
    @WORK@/a/b/c: {file.directory: [makedirs: True, dir_mode: '2750', user: daemon]}
    @WORK@/old: {file.directory: [mode: 711, group: bin]}

directory-recursing:
  comments: false
  setup: |
    for d in all modes files shallow children quiet; do mkdir -p $d/sub/deep; touch $d/file $d/sub/file; done
    touch outside; ln -s ../outside all/link
  sls: |
    @WORK@/all: {file.directory: [user: daemon, group: bin, dir_mode: 750, file_mode: 640, recurse: [user, group, mode]]}
    @WORK@/modes: {file.directory: [mode: 700, recurse: [mode]]}
    @WORK@/files: {file.directory: [file_mode: 600, recurse: [mode, ignore_dirs]]}
    @WORK@/shallow: {file.directory: [user: daemon, recurse: [user], max_depth: 1]}
    @WORK@/children: {file.directory: [user: daemon, recurse: [user, ignore_files], children_only: True]}
    @WORK@/quiet: {file.directory: [user: daemon, recurse: [user, silent]]}

directory-cleaning:
  comments: false
  files: {work/dir/stray/file: "", work/dir/notes.keep: "", work/dir/required: "a\n", work/dir/sub/inner: ""}
  sls: |
    by-id: {file.managed: [name: "@WORK@/dir/required", contents: a]}
    @WORK@/dir/sub: {file.directory: [require_in: [file: "@WORK@/dir"]]}
    @WORK@/dir: {file.directory: [clean: True, exclude_pat: "*.keep", require: [file: by-id]]}

directory-in-place-of-a-file:
  comments: false
  files: {work/forced: "a", work/saved: "b"}
  sls: |
    @WORK@/forced: {file.directory: [force: True]}
    @WORK@/saved: {file.directory: [backupname: "@WORK@/saved.old"]}

directory-failures:
  files: {work/file: ""}
  setup: ln -s . link
  run: [state.sls case]
  ignore: [changes]
  sls: |
    @WORK@/file: file.directory
    @WORK@/link: {file.directory: [allow_symlink: False]}
    @WORK@/no/parent: file.directory
    @WORK@/group: {file.directory: [group: no-such-group]}
    @WORK@/depth: {file.directory: [max_depth: 1, clean: True]}

directory-that-could-not-be-created:
  differs: Salt lists the directory under changes although it created nothing.
  ours:
    /0/states/0/changes/@WORK@~1no~1parent: (absent)
  run: [state.sls case]
  says: [No directory to create]
  sls: |
    @WORK@/no/parent: file.directory

symlink:
  files: {work/forced: "a", work/saved: "b"}
  setup: ln -s old moved; ln -s target owned
  sls: |
    @WORK@/new: {file.symlink: [target: nowhere]}
    @WORK@/a/b/link: {file.symlink: [target: /etc, makedirs: True, user: daemon, mode: 750]}
    @WORK@/moved: {file.symlink: [target: new]}
    @WORK@/owned: {file.symlink: [target: target, user: daemon, group: bin]}
    @WORK@/forced: {file.symlink: [target: new, force: True]}
    @WORK@/saved: {file.symlink: [target: new, force: True, backupname: saved.old]}

symlink-failures:
  files: {work/file: "", work/dir/keep: ""}
  run: [state.sls case]
  sls: |
    @WORK@/file: {file.symlink: [target: x]}
    @WORK@/dir: {file.symlink: [target: x]}
    @WORK@/no/parent: {file.symlink: [target: x]}
    @WORK@/user: {file.symlink: [target: x, user: no-such-user, group: no-such-group]}

symlink-never-removes-a-directory:
  comments: false
  files: {work/dir/keep: ""}
  run: [state.sls case]
  sls: |
    @WORK@/dir: {file.symlink: [target: x, force: True]}

absent-exists-missing:
  files: {work/file: "", work/dir/sub/file: "", work/kept/file: ""}
  setup: ln -s kept link; ln -s nowhere dangling
  sls: |
    there: {file.exists: [name: "@WORK@/file"]}
    not-there: {file.missing: [name: "@WORK@/file"]}
    gone: {file.absent: [names: ["@WORK@/file", "@WORK@/dir", "@WORK@/link", "@WORK@/dangling", "@WORK@/never"]]}
    relative: file.absent

touch:
  files: {work/old: ""}
  run: [state.sls case test=True, state.sls case, $ stat -c %Y old]
  sls: |
    @WORK@/a/new: {file.touch: [makedirs: True]}
    @WORK@/old: {file.touch: [mtime: 1000000]}

touch-again-and-failing:
  files: {work/old: ""}
  run: [state.sls case]
  sls: |
    @WORK@/old: file.touch
    @WORK@/no/parent: file.touch

touch-is-truthful:
  differs: Salt's dry run is True for a file that it would touch, and times that are already right are a change.
  ours:
    /0/states/0/changes/new: (absent)
    /0/states/0/changes/touched: "@WORK@/old"
    /0/states/0/comment: "Times set to be updated on file @WORK@/old"
    /0/states/0/result: null
    /0/states/1/changes/touched: (absent)
    /0/states/1/comment: "File @ROOT@/set exists and has the correct times"
    /0/states/1/result: true
    /1/states/1/changes/touched: (absent)
    /1/states/1/comment: "File @ROOT@/set exists and has the correct times"
  files: {work/old: ""}
  setup: touch -d @1000 ../set
  run: [state.sls case test=True, state.sls case]
  says: [Times set to be updated, has the correct times]
  sls: |
    @WORK@/old: file.touch
    @ROOT@/set: {file.touch: [atime: 1000, mtime: 1000]}

copy:
  files: {work/from/file: "a\n", work/from/sub/inner: "b\n", work/into/keep: ""}
  setup: chmod 640 from/file; ln -s file from/link
  sls: |
    @WORK@/plain: {file.copy: [source: "@WORK@/from/file"]}
    @WORK@/a/b/owned: {file.copy: [source: "@WORK@/from/file", makedirs: True, user: daemon, mode: 600]}
    @WORK@/tree: {file.copy: [source: "@WORK@/from", user: daemon, group: bin]}
    @WORK@/into: {file.copy: [source: "@WORK@/from/sub", subdir: True, preserve: True]}
    @WORK@/fails: {file.copy: [source: "@WORK@/nothing"]}

copy-forced:
  files: {work/from: "a\n", work/file: "b\n", work/dir/old: ""}
  run: [state.sls case test=True, state.sls case, state.sls case]
  sls: |
    @WORK@/file: {file.copy: [source: "@WORK@/from", force: True]}
    @WORK@/no/parent: {file.copy: [source: "@WORK@/from"]}

copy-preserves-the-owner:
  differs: Under preserve, Salt keeps the owner of what a directory holds, but not of the copy itself.
  ours:
    /0/files/to: "file 0644 1:2 "
    /1/text: "daemon:bin\n"
  setup: touch from; chown daemon:bin from
  run: [state.sls case, "$ stat -c %U:%G to"]
  sls: |
    @WORK@/to: {file.copy: [source: "@WORK@/from", preserve: True]}

rename:
  files: {work/one: "1", work/two: "2", work/three/x: "3", work/four: "4", work/taken: "t", work/forced: "f"}
  sls: |
    @WORK@/a/one: {file.rename: [source: "@WORK@/one", makedirs: True]}
    @WORK@/taken: {file.rename: [source: "@WORK@/two"]}
    @WORK@/forced: {file.rename: [source: "@WORK@/three", force: True]}
    @WORK@/no/parent: {file.rename: [source: "@WORK@/four"]}

tidied:
  setup: |
    mkdir -p all/sub aged sized named/old.d; touch all/sub/file aged/new named/a.log named/keep.log named/other
    touch -d '10 days ago' aged/old; head -c 2000 /dev/zero > sized/large; touch sized/small
  sls: |
    @WORK@/all: {file.tidied: [rmdirs: True]}
    @WORK@/aged: {file.tidied: [age: 7, age_size_only: age, time_comparison: mtime]}
    @WORK@/sized: {file.tidied: [size: 1k, age_size_logical_operator: AND]}
    @WORK@/named: {file.tidied: [matches: ['.*\.log', old], exclude: [keep]]}
    @WORK@/fails: file.tidied

recurse:
  differs: Salt shows the diff of a file that only its owner may read.
  ours:
    /0/states/1/changes/@WORK@~1old~1top/diff: "<hidden: only its owner may read the file>"
    /1/states/1/changes/@WORK@~1old~1top/diff: "<hidden: only its owner may read the file>"
  comments: false
  files:
    salt/tree/top: "{{ 1 + 1 }}\n"
    salt/tree/sub/run.sh: "run\n"
    work/old/top: "before\n"
    work/old/sub/own: ""
  setup: chmod 755 ../salt/tree/sub/run.sh
  sls: |
    @WORK@/a/plain: {file.recurse: [source: "salt://tree/"]}
    @WORK@/old/: {file.recurse: [source: "salt://tree", user: daemon, group: bin, file_mode: 600, dir_mode: 700, makedirs: True]}
    @WORK@/kept-mode: {file.recurse: [source: ["salt://nothing", "salt://tree"], file_mode: keep, template: jinja, maxdepth: 0]}
    @WORK@/chosen: {file.recurse: [source: "salt://tree", include_pat: ['E@\.sh$', top], exclude_pat: "t*"]}

recurse-comments:
  files: {salt/tree/file: "a\n"}
  sls: |
    @WORK@/to: {file.recurse: [source: "salt://tree"]}
    @WORK@/no-source: {file.recurse: [source: "salt://nothing"]}
    @WORK@/not-salt: {file.recurse: [source: /etc]}
    @WORK@/mode: {file.recurse: [source: "salt://tree", mode: 644]}

recurse-links-and-empty-directories:
  comments: false
  files: {salt/tree/file: "a\n", salt/tree/dir/inner: "b\n", work/links/to-file: "in the way"}
  setup: cd ../salt/tree; ln -s file to-file; ln -s dir to-dir; mkdir -p ../hollow/empty
  run: [state.sls case, state.sls case]
  sls: |
    @WORK@/links: {file.recurse: [source: "salt://tree", keep_symlinks: True, force_symlinks: True]}
    @WORK@/copies: {file.recurse: [source: "salt://tree"]}
    @WORK@/hollow: {file.recurse: [source: "salt://hollow", include_empty: True]}

recurse-cleaning:
  comments: false
  files: {salt/tree/file: "a\n", work/to/file: "old\n", work/to/stray/x: "", work/to/own.keep: "", work/to/required: ""}
  sls: |
    @WORK@/to/required: {file.managed: [replace: False]}
    @WORK@/to:
      file.recurse: [source: "salt://tree", clean: True, replace: False, exclude_pat: "*.keep", require: [file: "@WORK@/to/required"]]

the-mode-of-a-linked-directory:
  sls: |
    @WORK@/link: {file.directory: [mode: "0700"]}
  setup: mkdir -m 755 real; ln -s real link
  run: [state.sls case, state.sls case]
  differs: Salt succeeds, and leaves the directory open to everyone.
  ours:
    /0/states/0/changes: {"@WORK@/real": {mode: "0700"}, mode: "0700"}
    /0/states/0/comment: Directory @WORK@/link updated
    /0/files: {link: link 0777 real, real: directory 0700}
