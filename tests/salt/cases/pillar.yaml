_defaults:
  run: pillar.items

_top: &top "base: {'*': [a, b]}"
_layers: &layers
  pillar/top.sls: *top
  pillar/a.sls: "{map: {x: 1, list: [1, 2], deep: {p: 1}}, only_a: 1, clash: {k: v}}"
  pillar/b.sls: "{map: {y: 2, list: [2, 3], deep: {q: 2}}, only_b: 2, clash: text}"

none: {}

merges-recursively:
  files: *layers

merges-lists:
  config: {pillar_merge_lists: true}
  files: *layers

strategy-overwrite:
  config: {pillar_source_merging_strategy: overwrite}
  files: *layers

strategy-none-reads-one-environment:
  config:
    pillar_source_merging_strategy: none
    pillar_roots: &two-roots {base: ['@ROOT@/pillar'], user: ['@ROOT@/user_pillar']}
  files: &two-environments
    pillar/top.sls: "base: {'*': [a]}"
    pillar/a.sls: "{from_base: 1}"
    user_pillar/top.sls: "user: {'*': [a]}"
    user_pillar/a.sls: "{from_user: 1, saltenv: {{ saltenv }} }"

pillarenv:
  config: {pillar_roots: *two-roots}
  files: *two-environments
  run:
    - pillar.items
    - pillar.items pillarenv=user
    - pillar.items pillarenv=nosuch
    - pillar.get from_base pillarenv=user

pillarenv-in-configuration:
  config: {pillar_roots: *two-roots, pillarenv: user}
  files: *two-environments

pillarenv-from-saltenv:
  config: {pillar_roots: *two-roots, pillarenv_from_saltenv: true}
  files: *two-environments
  run: pillar.items saltenv=user

env-order:
  config: {pillar_roots: *two-roots, env_order: [user, base]}
  files:
    <<: *two-environments
    pillar/a.sls: "winner: base"
    user_pillar/a.sls: "winner: user"

overrides:
  files: *layers
  run:
    - >-
      pillar.items pillar='{map: {x: 9, list: [7]}, new: yes}'

overrides-with-merged-lists:
  config: {pillar_merge_lists: true}
  files: *layers
  run:
    - >-
      pillar.items pillar='{map: {list: [7]}}'

order-of-entries:
  files:
    pillar/top.sls: "base: {minion: [{order: 2}, a], '*': [{order: 1}, b]}"
    pillar/a.sls: "winner: a"
    pillar/b.sls: "winner: b"

ignore-missing:
  files:
    pillar/top.sls: "base: {'*': [{ignore_missing: true}, nosuch, a]}"
    pillar/a.sls: "a: 1"

globs-and-init:
  files:
    pillar/top.sls: "base: {'*': ['pack.*', dir, 'dir/file']}"
    pillar/pack/b.sls: "{winner: b, b: {{ sls }} }"
    pillar/pack/a/init.sls: "{winner: a, a: {{ slspath }} }"
    pillar/dir/init.sls: "dir: 1"
    pillar/dir/file.sls: "file: 1"

top-includes:
  files:
    pillar/top.sls: "{include: [more], base: {'*': [a]}}"
    pillar/more.sls: "base: {minion: [b]}"
    pillar/a.sls: "a: 1"
    pillar/b.sls: "b: 1"

empty-files:
  files:
    pillar/top.sls: *top
    pillar/a.sls: "# nothing\n"
    pillar/b.sls: "{% if false %}x: 1{% endif %}"

include-loses-to-includer:
  files: &including
    pillar/top.sls: "base: {'*': [a]}"
    pillar/a.sls: "{include: [b], winner: a, map: {a: 1}}"
    pillar/b.sls: "{winner: b, map: {b: 1}}"

include-wins-when-configured:
  config: {pillar_includes_override_sls: true}
  files: *including

include-with-key-and-defaults:
  files:
    pillar/top.sls: "base: {'*': [a]}"
    pillar/a.sls: |
      include:
        - b: {key: 'users:bob', defaults: {shell: zsh}}
        - c
        - b: {key: again, defaults: {shell: ksh}}
    pillar/b.sls: "shell: {{ shell }}"
    pillar/c.sls: "inherited: {{ shell | default('no') }}"

include-relative-and-glob:
  files:
    pillar/top.sls: "base: {'*': [dir, dir.other]}"
    pillar/dir/init.sls: "include: [.near, 'many.*']"
    pillar/dir/other.sls: "include: [.sibling]"
    pillar/dir/near.sls: "near: 1"
    pillar/dir/sibling.sls: "sibling: 1"
    pillar/near.sls: "top_level_namesake: 1"
    pillar/many/x.sls: "x: 1"
    pillar/many/y.sls: "y: 1"

include-cycle:
  files:
    pillar/top.sls: "base: {'*': [a]}"
    pillar/a.sls: "{include: [b], a: 1}"
    pillar/b.sls: "{include: [a, b], b: 1}"

second-includer-gets-own-data-only:
  files:
    pillar/top.sls: *top
    pillar/a.sls: "include: [shared]"
    pillar/b.sls: "include: [{shared: {key: b}}]"
    pillar/shared.sls: "{include: [deep], shared: 1}"
    pillar/deep.sls: "deep: 1"

imports-come-from-the-pillar-roots:
  files:
    pillar/top.sls: "base: {'*': [a]}"
    pillar/a.sls: "{% from 'map.jinja' import root %}{root: {{ root }}, id: {{ grains.id }} }"
    pillar/map.jinja: "{% set root = 'pillar' %}"
    salt/map.jinja: "{% set root = 'states' %}"

pillar-that-reads-pillar: &reads-pillar
  files:
    pillar/top.sls: *top
    pillar/a.sls: "first: 1"
    pillar/b.sls: "seen: {{ salt['pillar.get']('first', 'nothing') }}-{{ pillar.get('given') }}"
    salt/case.sls: "{{ pillar.seen }}-{{ pillar.get('given') }}: test.nop"
  run:
    - pillar.items
    - pillar.raw
    - state.sls case
    - "state.sls case pillar='{given: 1}'"

pillar-that-reads-pillar-with-ext-pillar-first:
  <<: *reads-pillar
  config: {ext_pillar_first: true}

pillarenv-of-a-state-run: &pillarenv-of-a-run
  config: {pillar_roots: *two-roots}
  files: *two-environments
  sls: "{{ pillar | sort | join(' ') }}: test.nop"
  run: [state.sls case pillarenv=user, pillar.items pillarenv=user]

pillarenv-with-ext-pillar-first:
  <<: *pillarenv-of-a-run
  config: {pillar_roots: *two-roots, ext_pillar_first: true}

options-under-master:
  config: {pillar_opts: true, custom: 5, grains: {a: 1}}
  run:
    - pillar.get master:custom
    - pillar.get master:grains absent
    - pillar.get master:saltversion

missing-sls-fails-a-run:
  sls: &state "a: test.nop"
  files:
    pillar/top.sls: "base: {'*': [nosuch]}"
  run: state.sls case
  says: ["Specified SLS 'nosuch' in environment 'base' is not available"]

broken-sls-fails-a-run:
  sls: *state
  files:
    pillar/top.sls: "base: {'*': [a]}"
    pillar/a.sls: "a: 1\nb: {{ nosuch.value }}\n"
  run: state.sls case
  says: ['a.sls:2']

list-fails-a-run:
  sls: *state
  files:
    pillar/top.sls: "base: {'*': [a]}"
    pillar/a.sls: "- 1"
  run: state.sls case
  says: ['does not render to a dictionary']

missing-include-fails-a-run:
  sls: *state
  files:
    pillar/top.sls: "base: {'*': [a]}"
    pillar/a.sls: "include: [nosuch]"
  run: state.sls case
  says: ["a.sls:1: Specified SLS 'nosuch'"]

errors-fail-pillar-items:
  files:
    pillar/top.sls: "base: {'*': [nosuch]}"
  differs: A pillar with errors is an error, where Salt returns the rest with an _errors key.
  ours:
    /0: {exit: 1, error: true}
  says: nosuch

get:
  files: &data
    pillar/top.sls: "base: {'*': [a]}"
    pillar/a.sls: |
      user: {name: bob, groups: [wheel, {sudo: all}], 1: one, shell: null}
      'a:b': colon
      kind: server
  run:
    - pillar.get user:name
    - pillar.get user:nosuch
    - pillar.get user:nosuch default=None
    - pillar.get user:shell fallback
    - pillar.get user:groups:0
    - pillar.get user:groups:sudo
    - pillar.get user:1
    - pillar.get a:b delimiter=/
    - pillar.get user:name:deeper fallback

get-with-merge:
  files: *data
  run:
    - "pillar.get user default='{name: x, uid: 5, groups: [users]}' merge=True"
    - "pillar.get user default='{groups: [users]}' merge=True merge_nested_lists=True"
    - pillar.get user:groups default='[users, wheel]' merge=True
    - "pillar.get kind default='{a: 1}' merge=True"
    - "pillar.get nosuch default='{a: 1}' merge=True"

get-raises-when-configured:
  config: {pillar_raise_on_missing: true}
  run:
    - pillar.get nosuch
    - pillar.get nosuch fallback

other-functions:
  files: *data
  run:
    - pillar.item kind user:name nosuch
    - pillar.items kind
    - pillar.ls
    - pillar.keys user
    - pillar.keys kind
    - pillar.raw nosuch
    - pillar.obfuscate
    - "pillar.filter_by '{serv*: 1, default: 2}' kind"
    - pillar.file_exists a.sls
    - pillar.file_exists b.sls
    - match.pillar user:groups:wheel
    - match.pillar_pcre kind:s.r
