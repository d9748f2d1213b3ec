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

keeps-the-owners-tags-unless-asked:
  sls: |
    a: {git.latest: [name: "@ROOT@/origin", target: "@WORK@/a"]}
    b: {git.latest: [name: "@ROOT@/origin", target: "@WORK@/b", sync_tags: true]}
  # Salt gives it as the text of a Python set.
  ignore: [deleted_tags]
  run:
    - $ for name in a b; do git clone -q @ROOT@/origin $name; git -C $name tag mine; done
    - state.sls case
    - git.list_tags @WORK@/a
    - git.list_tags @WORK@/b
  differs: Salt deletes the tag by default.
  ours:
    /2/return: [mine, v1]

detached:
  sls: |
    tag: {git.detached: [name: "@ROOT@/origin", target: "@WORK@/tag", rev: v1]}
    branch: {git.detached: [name: "@ROOT@/origin", target: "@WORK@/branch", rev: side]}
    no-revision: {git.detached: [name: "@ROOT@/origin", target: "@WORK@/tag", rev: none]}
  run:
    - state.sls case
    - state.sls case
    - $ git -C ../origin checkout -q side; commit ../origin later
    - state.sls case
detached-dry-run:
  sls: |
    new: {git.detached: [name: "@ROOT@/origin", target: "@WORK@/new", rev: v1]}
    there: {git.detached: [name: "@ROOT@/origin", target: "@WORK@/a", rev: main]}
    moving: {git.detached: [name: "@ROOT@/origin", target: "@WORK@/a", rev: v1]}
  run: [$ git clone -q @ROOT@/origin a, state.sls case test=True]
  differs: Salt's dry run stops before it fetches, and so says the same for all three.
  ours:
    /1/states/0/changes: {new: "@ROOT@/origin => @WORK@/new"}
    /1/states/1/result: true
    /1/states/2/changes: {HEAD: {old: 298d5d23cfba3deb2ee4d3ccdddf9c3f28f45b6a, new: 13ef0851c8244fe268dfd9ef8023ef58a76aacd4}}

unset:
  sls: |
    a.one: {git.config_unset: [repo: "@ROOT@/origin"]}
    a.some: {git.config_unset: [repo: "@ROOT@/origin", value_regex: ^x]}
    a.many: {git.config_unset: [repo: "@ROOT@/origin"]}
    user.email: {git.config_unset: [global: true]}
  says: [Set 'all' to True]
  run:
    - $ cd ../origin; for key in one some some many many; do git config --add a.$key x$((n += 1)); done; git config a.some y ^x3
    - state.sls case test=True
    - state.sls case
    - state.sls case
    - git.config_get a.some cwd=@ROOT@/origin all=True
  differs: Salt removes a whole key, and then fails as it looks for what is left of it.
  ours:
    /2/states/0/result: true
    /2/states/0/changes: {a.one: [x1]}
    /2/states/3/result: true
    /2/states/3/changes: {user.email: [n@example.org]}

bare:
  sls: |
    bare: {git.latest: [name: "@ROOT@/origin", target: "@ROOT@/bare", bare: true]}
    mirror: {git.latest: [name: "@ROOT@/origin", target: "@ROOT@/mirror", mirror: true]}
  run:
    - state.sls case
    - state.sls case
    - $ commit ../origin three; git -C ../origin branch -D side
    - state.sls case
    - git.list_branches @ROOT@/mirror
    - git.revision @ROOT@/mirror
    - git.revision @ROOT@/bare
  differs: Salt's fetch moves no branch of a bare repository that is not a mirror.
  ours:
    /3/states/0/changes: {revision: {old: 298d5d23cfba3deb2ee4d3ccdddf9c3f28f45b6a, new: 5b53c077970a3791bf78bc6fbf07f9b0fa254935}}
    /6/return: 5b53c077970a3791bf78bc6fbf07f9b0fa254935

head-stays:
  sls: |
    a: {git.latest: [name: "@ROOT@/origin", target: "@WORK@/a", rev: main, update_head: false]}
  run:
    - $ git clone -q @ROOT@/origin a; commit ../origin three
    - state.sls case
    - state.sls case
    - git.revision @WORK@/a rev=origin/main
  differs: Salt fetches too, and reports no change.
  ours:
    /1/states/0/changes: {fetched: 5b53c077970a3791bf78bc6fbf07f9b0fa254935}
