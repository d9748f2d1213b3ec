_defaults:
  run: state.show_top

no-top: {}

only-comments:
  files:
    salt/top.sls: "# base:\n#   '*': [a]\n"

entries-in-file-order:
  files:
    salt/top.sls: "base: {minion: [c, a], other: [x], '*': [b]}"

both-environments:
  files:
    salt/top.sls: "base: {'*': [a]}"
    user/top.sls: "user: {'*': [b]}"
  run:
    - state.show_top
    - state.show_top saltenv=user
    - state.show_top saltenv=base

base-speaks-for-others:
  files:
    salt/top.sls: "{base: {'*': [a]}, user: {'*': [b]}}"
  run:
    - state.show_top
    - state.show_top saltenv=user

base-hides-another-top:
  files:
    salt/top.sls: "user: {'*': [from-base]}"
    user/top.sls: "user: {minion: [own]}"
  says: ["the top of 'base' has that section too"]

foreign-section-is-ignored:
  files:
    user/top.sls: "{base: {'*': [a]}, user: {'*': [b]}}"
  says: ["the 'base:' section is ignored"]

strategy-same:
  config: {top_file_merging_strategy: same}
  files:
    salt/top.sls: "{base: {'*': [a]}, user: {'*': [from-base]}}"
    user/top.sls: "user: {'*': [own]}"

strategy-same-falls-back:
  config: {top_file_merging_strategy: same}
  files:
    salt/top.sls: "{base: {'*': [a]}, user: {'*': [from-base]}}"

strategy-merge-all:
  config: {top_file_merging_strategy: merge_all}
  files:
    salt/top.sls: "{base: {'*': [a]}, user: {'*': [b]}}"
    user/top.sls: "{base: {'*': [c, a]}, user: {minion: [d]}}"

env-order-decides-what-runs-first:
  config: {env_order: [user, base], top_file_merging_strategy: same}
  files: &two-states
    salt/top.sls: "base: {'*': [a]}"
    user/top.sls: "user: {'*': [b]}"
    salt/a.sls: "a: test.nop"
    user/b.sls: "b: test.nop"
  run: state.highstate

base-runs-first:
  files: *two-states
  run: state.highstate

env-order-leaves-out:
  config: {env_order: [user]}
  files: *two-states

state-top-saltenv:
  config: {state_top_saltenv: user}
  files: *two-states

saltenv-in-configuration:
  config: {saltenv: user}
  files: *two-states

another-top-file:
  config: {state_top: 'salt://tops/main.sls'}
  files:
    salt/top.sls: "base: {'*': [a]}"
    salt/tops/main.sls: "base: {'*': [b]}"

includes:
  files:
    salt/top.sls: "{include: [more.*], base: {'*': [a]}}"
    salt/more/two.sls: "base: {'min*': [c]}"
    salt/more/one.sls: "base: {minion: [b]}"

sls-of-another-environment:
  files:
    salt/top.sls: "base: {'*': [a, {user: b}, {nosuch: c}]}"
  differs: an SLS of an environment that does not exist is not dropped, so a run fails on it
  ours:
    /0/return/nosuch: [c]

subfilter:
  files:
    salt/top.sls: |
      base:
        '*':
          - a
          - subfilter:
              minion: [b]
              other: [c]
  differs: it works as documented, where Salt crashes
  ours:
    /0: {exit: 0, return: {base: ["a", "b"]}}

jinja:
  config: {grains: {role: web}}
  files:
    pillar/top.sls: "base: {'*': [data]}"
    pillar/data.sls: "target: minion"
    salt/top.sls: |
      {{ saltenv }}:
        {{ pillar.target }}:
          - {{ grains.role }}
          - {{ opts.id }}

globs-in-sls-names:
  files:
    salt/top.sls: "base: {'*': ['pack.*']}"
    salt/pack/b.sls: "b: test.nop"
    salt/pack/a/init.sls: "a: test.nop"
    salt/pack/init.sls: "init: test.nop"
  run: state.highstate

sls-that-is-no-list-fails:
  files:
    salt/top.sls: "base:\n  '*': a\n"
  says: ['top.sls:2', 'not formed as a list']

section-without-targets-fails:
  files:
    salt/top.sls: "base:\n"
  says: ['top.sls:1', 'no targets found']

broken-yaml-fails:
  files:
    salt/top.sls: "base:\n  *:\n    - a\n"
  says: ['top.sls:2']
  differs: a broken top is an error, where Salt logs it and goes on with no states
  ours:
    /0: {exit: 1, error: true}

first-root-wins:
  config: {file_roots: {base: ['@ROOT@/user', '@ROOT@/salt']}}
  files:
    salt/top.sls: "base: {'*': [second]}"
    user/top.sls: "base: {'*': [first]}"

roots-by-glob:
  config: {file_roots: {base: ['@ROOT@/formulas/*']}}
  files:
    formulas/one/top.sls: "base: {'*': [a]}"
    formulas/two/a.sls: "a: test.nop"
  run: state.highstate

any-environment:
  config: {file_roots: {base: ['@ROOT@/salt'], __env__: ['@ROOT@/envs/__env__']}}
  files:
    envs/dev/top.sls: "dev: {'*': [a]}"
  run: state.show_top saltenv=dev

each-sls-once:
  files:
    salt/top.sls: "base: {'*': [a, b], minion: [a]}"
  differs: state.show_top names an SLS once, at its first mention.
  ours:
    /0/return/base: ["a", "b"]

unknown-setting:
  files:
    salt/top.sls: "base: {'*': [wildcards: true, a]}"
  says: "'wildcards:' is ignored"
