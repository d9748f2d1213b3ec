_defaults:
  comments: true
  config: {hosts.file: "@WORK@/hosts"}
  files: {work/hosts: "# local\n127.0.0.1 localhost\n\n192.0.2.1\tone first # note\n192.0.2.2 two\n"}
  run: [state.sls case test=True, state.sls case, state.sls case, state.sls case test=True]

present:
  sls: |
    new: {host.present: [ip: [192.0.2.9, "2001:db8::9"]]}
    alias: {host.present: [ip: 192.0.2.2]}
    localhost: {host.present: [ip: 127.0.0.1]}

present-with-a-comment:
  run: [state.sls case, state.sls case, state.sls case test=True]
  sls: |
    two: {host.present: [ip: 192.0.2.2, comment: second]}

moved:
  sls: |
    first: {host.present: [ip: 192.0.2.3, clean: True]}
    two: {host.present: [ip: 192.0.2.4]}

absent:
  sls: |
    first: {host.absent: [ip: 192.0.2.1]}
    two: {host.absent: [ip: [192.0.2.2]]}
    never: {host.absent: [ip: 192.0.2.1]}

only:
  sls: |
    192.0.2.1: {host.only: [hostnames: [a, b]]}
    192.0.2.2: {host.only: [hostnames: []]}
    192.0.2.3: {host.only: [hostnames: three]}

dry-run-is-truthful:
  differs: Salt's dry run is True for a new comment, and for a removal that lists an address that is already absent.
  ours:
    /0/states/0/result: null
    /0/states/1/result: null
  run: [state.sls case test=True]
  says: ['"result": null', needs to be removed, would be added]
  sls: |
    one: {host.present: [ip: 192.0.2.1, comment: other]}
    two: {host.absent: [ip: [192.0.2.2, 192.0.2.3]]}

failures:
  comments: false
  run: [state.sls case]
  sls: |
    nothing: host.present
    no-address: host.absent
    192.0.2.1: host.only

only-addresses-and-names-are-written:
  differs: Salt writes any text as an address or a name.
  ours:
    /0/exit: 2
    /0/files: (absent)
    /0/states/0/changes/added: (absent)
    /0/states/0/comment: "Invalid IP Address for bad (192.0.2.x)"
    /0/states/0/result: false
    /0/states/1/changes/192.0.2.1: (absent)
    /0/states/1/comment: "A host's name must be a single line, not \"a\\n192.0.2.7 b\""
    /0/states/1/result: false
  run: [state.sls case]
  says: [Invalid IP Address, must be a single line]
  sls: |
    bad: {host.present: [ip: 192.0.2.x]}
    192.0.2.1: {host.only: [hostnames: "a\n192.0.2.7 b"]}

functions:
  run:
    - hosts.list_hosts
    - hosts.get_ip first
    - hosts.get_alias 192.0.2.1
    - hosts.has_pair 192.0.2.2 one
    - hosts.add_host 192.0.2.2 second
    - hosts.set_comment 192.0.2.2 why
    - hosts.rm_host 192.0.2.1 one
    - hosts.set_host 192.0.2.5 five
