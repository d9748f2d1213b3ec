_defaults:
  needs: git
  files:
    home/.gitconfig: |
      [user]
      name = n
      email = n@example.org
      [protocol "file"]
      allow = always
    # Fixed dates give the same commits on every machine.
    bin/commit: |
      #!/bin/sh
      export GIT_AUTHOR_DATE=2020-01-01T00:00:00Z GIT_COMMITTER_DATE=2020-01-01T00:00:00Z
      cd "$1" && echo "$2" >file && git add . && git commit -qm "$2"
  setup: |
    git init -qb main ../origin; commit ../origin one; git -C ../origin tag v1
    git -C ../origin checkout -qb side; commit ../origin side
    git -C ../origin checkout -q main; commit ../origin two
  run:
    - state.sls case test=True
    - state.sls case
    - state.sls case

first-clones:
  sls: |
    head: {git.latest: [name: "@ROOT@/origin", target: "@WORK@/head"]}
    branch: {git.latest: [name: "@ROOT@/origin", target: "@WORK@/branch", rev: side, branch: side]}
    tag: {git.latest: [name: "@ROOT@/origin", target: "@WORK@/tag", rev: v1]}

shallow:
  differs: Salt's second run reports as new a tag that the shallow clone left out.
  ours:
    /2/states/0/changes/new_tags: (absent)
  sls: |
    shallow: {git.latest: [name: "file://@ROOT@/origin", target: "@WORK@/shallow", rev: main, depth: 1]}

follows-its-branch:
  sls: &latest |
    a: {git.latest: [name: "@ROOT@/origin", target: "@WORK@/a", rev: main, force_fetch: true]}
  run:
    - $ git clone -q @ROOT@/origin a; commit ../origin three
    - state.sls case test=True
    - state.sls case
    - state.sls case
    - git.revision @WORK@/a
    - git.current_branch @WORK@/a
    - git.list_tags @WORK@/a
    - git.remote_refs @ROOT@/origin

keeps-uncommitted-work:
  sls: *latest
  says: there are uncommitted changes
  run:
    - $ git clone -q @ROOT@/origin a; echo mine >a/file
    - state.sls case
    - $ commit ../origin three
    - state.sls case

keeps-local-commits:
  sls: *latest
  says: not a fast-forward merge
  run:
    - $ git clone -q @ROOT@/origin a; commit a mine
    - state.sls case

forced:
  sls: |
    reset: {git.latest: [name: "@ROOT@/origin", target: "@WORK@/a", rev: main, force_reset: true]}
    clone: {git.latest: [name: "@ROOT@/origin", target: "@WORK@/b", force_clone: true]}
  run:
    - $ git clone -q @ROOT@/origin a; commit a mine; mkdir b; touch b/other
    - state.sls case
    - state.sls case

refusals:
  sls: |
    occupied: {git.latest: [name: "@ROOT@/origin", target: "@WORK@/a"]}
    no-revision: {git.latest: [name: "@ROOT@/origin", target: "@WORK@/b", rev: none]}
    no-repository: {git.latest: [name: "@ROOT@/none", target: "@WORK@/c"]}
    relative: {git.latest: [name: "@ROOT@/origin", target: d]}
  says: [is non-empty and is not a git repository, No revision matching 'none', Failed to check remote refs, not an absolute path]
  run:
    - $ mkdir a; touch a/mine
    - state.sls case

cloned:
  comments: true
  sls: |
    default: {git.cloned: [name: "@ROOT@/origin", target: "@WORK@/a"]}
    branch: {git.cloned: [name: "@ROOT@/origin", target: "@WORK@/b", branch: side]}

configuration:
  comments: true
  sls: |
    core.editor: {git.config_set: [value: vi, repo: "@ROOT@/origin"]}
    user.name: {git.config_set: [value: Other, global: true]}
    a.several: {git.config_set: [multivar: [x, z], repo: "@ROOT@/origin"]}
  run:
    - state.sls case test=True
    - state.sls case
    - state.sls case
    - git.config_get a.several cwd=@ROOT@/origin all=True

other-revisions:
  sls: |
    branch: {git.latest: [name: "@ROOT@/origin", target: "@WORK@/a", rev: side, branch: side]}
    tag: {git.latest: [name: "@ROOT@/origin", target: "@WORK@/b", rev: v1, force_reset: true]}
  run:
    - $ for name in a b; do git clone -q @ROOT@/origin $name; done
    - state.sls case
    - state.sls case

fetches-a-new-tag:
  sls: *latest
  # Salt gives it as the text of a Python set, qubesctl as a list.
  ignore: [new_tags]
  says: new_tags
  run:
    - $ git clone -q @ROOT@/origin a; git -C ../origin tag v2
    - state.sls case
    - git.list_tags @WORK@/a
