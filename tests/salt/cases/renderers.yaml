# Renderer lines, the variables that a template starts with, and the functions that map.jinja uses.
_defaults:
  run: state.show_low_sls case
_where: &where "{{ [sls, slspath, slsdotpath, slscolonpath, sls_path, tpldir, tplfile, tpldot, saltenv] | join(' ') }}"
_show: &show slsutil.renderer salt://case.sls default_renderer=jinja

yaml-alone: {sls: "#!yaml\n'{{ kept }}': test.nop\n"}
jinja-and-yaml: {sls: "#!jinja | yaml\n{{ 'a' }}: test.nop\n"}
old-name-of-a-pipeline: {sls: "#!yaml_jinja\n{{ 'a' }}: test.nop\n"}
json-alone: {sls: "#!json\n{\"a\": {\"test.nop\": [{\"n\": 1.0}]}}\n"}
jinja-and-json: {sls: "#!jinja|json\n{{ {'a': {'test.nop': []}} | json }}\n"}
jinja-twice: {sls: "#!jinja|jinja|yaml\n{{ \"{{ 'a' }}\" }}: test.nop\n"}
broken-json: {sls: "#!json\n{\n\"a\": ,}\n", says: "case.sls:3"}
interpreter-line-is-a-comment: {sls: "#!/usr/bin/env salt\n{{ 'a' }}: test.nop\n"}
line-must-come-first: {sls: "\n#!yaml\n{{ 'a' }}: test.nop\n"}
default-from-the-configuration: {config: {renderer: jinja|json}, sls: "{\"{{ 'a' }}\": {\"test.nop\": []}}"}
another-renderer-is-refused:
  sls: "#!yamlex\na: test.nop\n"
  says: "the renderer 'yamlex' is not supported"
  differs: it is not built in
  ours:
    /0: {exit: 1, error: true}
nothing-left-after-jinja: {sls: "{% if false %}\na: test.nop\n{% endif %}\n"}

context-of-a-file-at-the-top: {sls: "{% include 'where' %}: test.nop", files: {salt/where: *where}}
path-of-the-template:
  sls: '{{ tplpath }}: test.nop'
  says: '@ROOT@/salt/case.sls'
  differs: there is no cache, so it is the file in the roots
  ours:
    /0/return/0/__id__: "@ROOT@/salt/case.sls"
    /0/return/0/name: "@ROOT@/salt/case.sls"
context-of-nested-files:
  files:
    salt/a/b/init.sls: &state "{% include 'where' %}: test.nop"
    salt/a/b/c.sls: *state
    salt/where: *where
  run: [state.show_low_sls a.b, state.show_low_sls a.b.c, state.show_low_sls a.b.init]
context-in-another-environment:
  files: {user/a/b.sls: "{{ saltenv }} {{ sls }} {% include 'part' %}: test.nop", user/part: user, salt/part: base}
  run: state.show_low_sls a.b saltenv=user
context-of-an-import:
  files:
    salt/app/init.sls: "{% from 'lib/x/map.jinja' import v %}{% from 'lib/x/map.jinja' import v as w with context %}{{ v }} | {{ w }} | {{ tpldir }}: test.nop"
    salt/lib/x/map.jinja: "{% set v = [sls, slspath, tpldir, tplfile, tpldot] | join(' ') %}"
  run: state.show_low_sls app
context-of-imported-yaml:
  files:
    salt/app/init.sls: "{% import_yaml tpldir ~ '/sub/d.yaml' as d %}{{ d.v }} {{ tpldir }}: test.nop"
    salt/app/sub/d.yaml: "v: {{ tpldir }} {{ slspath }}"
  run: state.show_low_sls app
context-of-pillar:
  files: {pillar/top.sls: "base: {'*': [a.b]}", pillar/a/b.sls: "where: {% include 'where' %}", pillar/where: *where}
  run: pillar.items
context-of-a-managed-file:
  files:
    salt/app/init.sls: "@WORK@/out: {file.managed: [source: salt://app/files/t, template: jinja, defaults: {a: 1, b: 1}, context: {b: 2}]}"
    salt/app/files/t: "{% from 'app/files/v.jinja' import v %}{{ a }}{{ b }}{{ v }} {{ saltenv }} {{ source }} {{ name }} {{ grains.id }}\n"
    salt/app/files/v.jinja: "{% set v = 3 %}"
  run: state.sls app
  ignore: diff
grains-pillar-and-opts:
  config: {grains: {roles: [a], deep: {k: 1}}, own_option: 7}
  files: {pillar/top.sls: "base: {'*': [p]}", pillar/p.sls: "k: {a: [1]}"}
  sls: |
    {{ grains['roles'] }} {{ grains.deep.k }} {{ grains.get('no', 'd') }} {{ grains.get('deep:k') }} {{ opts.own_option }} {{ opts['id'] }} {{ opts.get('test') }}
    {{ pillar }} {{ pillar.get('k').a }} {{ pillar.keys() | list }} {{ pillar is mapping }} {{ pillar | length }} {% for k in pillar %}{{ k }}{% endfor %}
  run: *show
both-spellings-of-salt:
  sls: "{{ salt['test.echo']('a') }} {{ salt.test.echo(text='b') }} {% set f = salt['test.echo'] %}{{ f('c') }} {{ salt['no.such'] is defined }} {{ salt.test['echo']('d') }}"
  run: *show
salt-get:
  sls: "{{ salt.get('test.echo')('a') }} {{ salt.get('no.such', 'd') }}"
  run: *show
change-to-pillar-is-seen-later:
  files: {pillar/top.sls: "base: {'*': [p]}", pillar/p.sls: "k: {a: [1]}"}
  sls: "{% do pillar.k.a.append(2) %}{{ pillar['k'] }} {{ pillar }}"
  run: *show

map-jinja:
  config: {grains: {os_family: Debian}}
  files:
    pillar/top.sls: "base: {'*': [p]}"
    pillar/p.sls: "app: {config: {port: 2}}"
    salt/app/defaults.yaml: "pkg: app\nconfig: {port: 1, host: h}\n"
    salt/app/families.yaml: "Debian: {pkg: app-deb}\nRedHat: {pkg: app-rpm}\n"
    salt/app/map.jinja: |
      {% import_yaml tpldir ~ '/defaults.yaml' as defaults %}
      {% import_yaml tpldir ~ '/families.yaml' as families %}
      {% do salt['defaults.merge'](defaults, salt['grains.filter_by'](families)) %}
      {% set app = salt['pillar.get']('app', default=defaults, merge=true) %}
    salt/app/init.sls: |
      {% from 'app/map.jinja' import app with context %}
      {{ app.pkg }}: {test.nop: [config: {{ app.config | json }}]}
  run: [state.show_low_sls app, slsutil.renderer salt://app/init.sls, state.apply app]
defaults-merge:
  sls: |
    {% set a = {'k': {'x': 1}, 'l': [1]} %}{% set inner = a.k %}{% do salt.defaults.merge(a, {'k': {'y': 2}, 'l': [2]}) %}{{ a }} {{ inner }}
    {{ salt.defaults.merge(a, {'l': [2, 3]}, merge_lists=true, in_place=false) }} {{ a.l }} {{ salt.defaults.merge(a, none) }} {{ salt.defaults.merge(none, {'a': 1}, in_place=false) }}
  run: *show
defaults-merge-into-none: {sls: "{% do salt.defaults.merge(none, {}) %}"}
defaults-update-and-deepcopy:
  sls: |
    {% set nodes = {'a': {'l': [2]}, 'b': none} %}{% do salt.defaults.update(nodes, {'l': [1], 'on': true}) %}{{ nodes }}
    {% set copy = salt.defaults.deepcopy(nodes) %}{% do copy.a.l.append(9) %}{{ nodes.a }}
  run: *show
defaults-get:
  files: {salt/a/defaults.yaml: "k: {l: [1]}", salt/b/defaults.json: '{"k": 2}'}
  run: [defaults.get a:k:l:0, defaults.get a, defaults.get b:k, defaults.get a:no fallback]
slsutil-merge:
  sls: |
    {% set a = {'k': {'x': 1}, 'l': [1]} %}{% set b = {'k': {'y': 2}, 'l': [2], 'n': 0} %}
    {{ salt.slsutil.merge(a, b) }} {{ salt.slsutil.merge(a, b, merge_lists=true) }} {{ salt.slsutil.merge(a, b, 'list') }} {{ a }}
    {{ salt.slsutil.merge_all([a, b, {'n': 1}]) }} {{ salt.slsutil.merge(a.copy(), b, strategy='overwrite') }}
    {% do salt.slsutil.update(a, b) %}{{ a }} {% do salt.slsutil.update(a, {'k': {'z': 3}}, recursive_update=false) %}{{ a }}
  run: *show
slsutil-renderer:
  files: {salt/d/t.sls: "a: {{ given }} {{ saltenv }}\n", user/d/t.sls: "a: {{ saltenv }}\n", work/own: "b: {{ 1 + 1 }}\n"}
  run:
    - slsutil.renderer salt://d/t.sls given=1
    - "slsutil.renderer salt://d/t.sls 'context={given: 2}'"
    - slsutil.renderer salt://d/t.sls saltenv=user
    - slsutil.renderer @WORK@/own
    - slsutil.renderer salt://missing
    - slsutil.renderer @WORK@/missing
    - slsutil.renderer
slsutil-serialize:
  sls: |
    {% set d = {'b': [1, 'é'], 'a': {'k': none}} %}{{ salt.slsutil.serialize('yaml', d) }}
    {{ salt.slsutil.serialize('yaml', d, default_flow_style=false) }}
    {{ salt.slsutil.serialize('json', d) }} {{ salt.slsutil.serialize('json', d, indent=1, sort_keys=true) }}
    {{ salt.slsutil.deserialize('yaml', 'a: [on]') }} {{ salt.slsutil.deserialize('json', '[1.0]') }}
  run: *show
slsutil-banner:
  run:
    - slsutil.banner
    - slsutil.banner width=30 'commentchar=" *"' borderchar=x blockstart=/* blockend=/ title=T 'text=some words that wrap onto another line' newline=True
slsutil-boolstr:
  sls: "{{ salt.slsutil.boolstr(1) }} {{ salt.slsutil.boolstr([], 'y', 'n') }}"
  run: *show
slsutil-paths:
  files: {salt/a/b/f: '', salt/a/map.jinja: '', salt/top.txt: ''}
  sls: |
    {% for p in ['a', 'a/b/f', 'no', 'a/', '../salt'] %}{{ salt.slsutil.file_exists(p) }} {{ salt.slsutil.dir_exists(p) }} {{ salt.slsutil.path_exists(p) }}
    {% endfor %}{{ salt.slsutil.findup('a/b', 'map.jinja') }} {{ salt.slsutil.findup('a/b', ['no', 'top.txt']) }} {{ salt.slsutil.findup('', 'top.txt') }}
  run: [*show, slsutil.findup a/b no, slsutil.findup no f]
log:
  sls: "{{ salt.log.warning('look here') }} {{ salt.log.debug({'a': 1}) }} {{ salt.log.error('and here') }}"
  says: ["[WARNING ] look here", "[ERROR   ] and here"]
  run: *show
hashutil:
  sls: "{{ salt.hashutil.digest('a') }} {{ salt.hashutil.sha256_digest('é') }} {{ salt.hashutil.base64_b64encode('é') }} {{ salt.hashutil.base64_encodestring('a' * 60) }} {{ salt.hashutil.base64_decodestring('YQ==') }}"
  run: *show
