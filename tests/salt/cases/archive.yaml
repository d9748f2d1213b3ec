_defaults:
  needs: [root, zip, xz, bzip2, zstd]
  run: [state.sls case test=True, state.sls case, state.sls case, state.sls case test=True]
  setup: |
    cd ..; mkdir -p from/app/bin from/app/empty; cd from
    echo run > app/bin/run; echo notes > app/notes; echo loose > loose
    chmod 755 app/bin/run; chmod 640 app/notes; chmod 750 app/empty
    zip -q ../app.zip app/ app/bin/ app/bin/run app/notes; zip -qP secret ../locked.zip app/notes
    ln -s bin/run app/link; ln app/notes app/twin; chown daemon:bin app/bin/run
    tar --sort=name -cf ../app.tar app; tar -cf ../bomb.tar app/notes loose
    cd ..; gzip -nk app.tar; bzip2 -k app.tar; xz -0k app.tar; zstd -q app.tar
    cp app.tar.gz salt/; cp app.tar.gz unnamed; sha256sum app.tar.gz > sums; cd work
    mkdir -p old/app; echo old > old/app/notes; echo stray > old/app/stray; echo beside > old/beside

every-format:
  comments: true
  sls: |
    {% for ending in ['tar', 'tar.gz', 'tar.bz2', 'tar.xz', 'zip'] %}
    @WORK@/{{ ending }}: {archive.extracted: [source: "@ROOT@/app.{{ ending }}"]}
    {% endfor %}
    @WORK@/zstd: {archive.extracted: [source: "@ROOT@/app.tar.zst", archive_format: tar, options: --zstd, list_options: zstd -dc]}
    @WORK@/a/b/named: {archive.extracted: [source: "@ROOT@/unnamed", archive_format: tar]}
    @WORK@/hashed: {archive.extracted: [source: "@ROOT@/app.tar.gz", source_hash: "@ROOT@/sums"]}
    @WORK@/locked: {archive.extracted: [source: "@ROOT@/locked.zip", password: secret]}

from-the-roots:
  run: [state.sls case test=True, state.sls case, state.sls case, $ rm to/app/bin/run, state.sls case]
  sls: |
    @WORK@/to: {archive.extracted: [source: ["salt://nothing.tar", "salt://app.tar.gz"]]}

dry-run-from-the-roots:
  differs: Salt's dry run does not look into an archive that it has to fetch, and so is never True.
  ours:
    /1/states/0/result: true
  run: [state.sls case, state.sls case test=True]
  says: [All files in archive are already present]
  sls: |
    @WORK@/to: {archive.extracted: [source: "salt://app.tar.gz"]}

options:
  sls: |
    @WORK@/letters: {archive.extracted: [source: "file://@ROOT@/app.tar.gz", options: z]}
    @WORK@/stripped: {archive.extracted: [source: "@ROOT@/app.tar", options: --strip-components=1 --no-same-owner, enforce_toplevel: False]}
    @WORK@/trimmed: {archive.extracted: [source: "@ROOT@/app.tar", trim_output: 2]}
    @WORK@/bomb: {archive.extracted: [source: "@ROOT@/bomb.tar", enforce_toplevel: False]}
    @WORK@/modeless: {archive.extracted: [source: "@ROOT@/app.zip", extract_perms: False]}
    @WORK@/skipped: {archive.extracted: [source: "@ROOT@/nothing.tar", if_missing: "@WORK@/old"]}

owner:
  run: [state.sls case test=True, state.sls case, state.sls case, $ chown root all/app/notes, state.sls case]
  sls: |
    @WORK@/all: {archive.extracted: [source: "@ROOT@/app.zip", user: daemon, group: bin]}
    @WORK@/part: {archive.extracted: [source: "@ROOT@/app.zip", group: bin, enforce_ownership_on: "@WORK@/part/app/bin"]}

dry-run-of-the-owner-alone:
  differs: Salt's dry run fails when only the owner is wrong.
  ours:
    /2/exit: 0
    /2/states/0/result: null
  run: [state.sls case, $ chown root to/app/notes, state.sls case test=True]
  says: [Ownership would be updated]
  sls: |
    @WORK@/to: {archive.extracted: [source: "@ROOT@/app.zip", user: daemon]}

over-what-is-there:
  sls: |
    @WORK@/old: {archive.extracted: [source: "@ROOT@/app.zip"]}

overwrite-and-clean:
  sls: |
    @WORK@/old: {archive.extracted: [source: "@ROOT@/app.tar.gz", overwrite: True, clean: True, user: daemon, group: daemon]}

clean-parent:
  sls: |
    @WORK@/old: {archive.extracted: [source: "@ROOT@/app.tar.gz", clean_parent: True]}

another-type-in-the-way:
  run: [$ touch old/app/bin; cp -a old forced, state.sls case, state.sls case]
  says: [Set 'force' to True]
  sls: |
    @WORK@/old: {archive.extracted: [source: "@ROOT@/app.tar"]}
    @WORK@/forced: {archive.extracted: [source: "@ROOT@/app.tar", force: True]}

a-new-hash:
  run:
    - state.sls case
    - $ cd ../from; echo new > app/bin/run; tar --sort=name -czf ../salt/app.tar.gz app; cd ../salt; sha256sum app.tar.gz > ../sums
    - state.sls case
    - state.sls case
  sls: |
    @WORK@/follows: {archive.extracted: [source: "salt://app.tar.gz", source_hash: "@ROOT@/sums", source_hash_update: True]}

failures:
  run: [$ head -c 150 ../app.tar.gz > ../cut.tar.gz, state.sls case]
  says: [does not match actual checksum, single top-level directory, password-protected, Could not guess, Cannot extract]
  sls: |
    relative: {archive.extracted: [source: "@ROOT@/app.tar"]}
    @WORK@/old/beside: {archive.extracted: [source: "@ROOT@/app.tar"]}
    @WORK@/missing: {archive.extracted: [source: "@ROOT@/nothing.tar"]}
    @WORK@/not-in-roots: {archive.extracted: [source: "salt://nothing.tar"]}
    @WORK@/format: {archive.extracted: [source: "@ROOT@/unnamed"]}
    @WORK@/bomb: {archive.extracted: [source: "@ROOT@/bomb.tar"]}
    @WORK@/cut: {archive.extracted: [source: "@ROOT@/cut.tar.gz"]}
    @WORK@/not-zip: {archive.extracted: [source: "@ROOT@/app.tar", archive_format: zip]}
    @WORK@/hash: {archive.extracted: [source: "@ROOT@/app.tar", source_hash: d41d8cd98f00b204e9800998ecf8427e]}
    @WORK@/locked: {archive.extracted: [source: "@ROOT@/locked.zip"]}
    @WORK@/user: {archive.extracted: [source: "@ROOT@/app.tar", user: no-such-user]}
    @WORK@/both: {archive.extracted: [source: "@ROOT@/app.tar", clean: True, clean_parent: True]}

functions:
  run:
    - archive.list @ROOT@/app.tar.xz
    - archive.list salt://app.tar.gz verbose=True
    - archive.list @ROOT@/app.zip verbose=True
    - archive.unzip @ROOT@/app.zip @WORK@/unzipped excludes=app/notes
    - archive.tar xvf @ROOT@/bomb.tar dest=@WORK@/old
    - archive.gzip @WORK@/old/beside options=-n
    - archive.gunzip @WORK@/old/beside.gz
