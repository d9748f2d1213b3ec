drop-ins-add-to-each-other:
  config: {replaced: {main: 1}, kept: 1}
  files:
    etc/minion.d/b.conf: "{list: [2, 3], map: {b: 2}, word: b}"
    etc/minion.d/a.conf: "{list: [1, 2], map: {a: 1}, word: a, replaced: {drop_in: 1}}"
    etc/minion.d/c.conf.rpmnew: "word: c"
    etc/minion.d/.hidden.conf: "word: hidden"
    etc/minion.d/empty.conf: "# nothing"
  sls: |
    {% for name in ['list', 'map', 'word', 'replaced', 'kept'] %}
    '{{ name }} {{ opts[name] | json }}': test.nop
    {% endfor %}

includes:
  config: {include: [more/*.yml], word: main}
  files:
    etc/minion.d/a.conf: "{word: drop-in, list: [1]}"
    etc/more/a.yml: "{word: included, list: [2], include: deeper.txt}"
    etc/more/deeper.txt: "deep: 1"
  run:
    - config.get word
    - config.get list
    - config.get deep

id:
  files:
    etc/minion.d/id.conf: "id: 1234"
  run:
    - grains.get id
    - --id=other grains.get id

roots-from-flags:
  files:
    other/top.sls: "base: {'*': [a]}"
    other/a.sls: "a: 1"
  run:
    - --file-root=@ROOT@/other state.show_top
    - --pillar-root=../other pillar.items

get:
  config: &sources
    all: {from: opts, a: 1}
    list: [1]
    db.host: h
    grains: {all: {from: grains, b: 2}, two: grains}
  files: &pillar
    pillar/top.sls: "base: {'*': [a]}"
    pillar/a.sls: "{all: {from: pillar, c: 3}, two: pillar, one: pillar, list: [2], db.port: 5}"
  run:
    - config.get all:from
    - config.get two
    - config.get one
    - config.get all:c
    - config.get all:from omit_opts=True
    - config.get nosuch fallback
    - config.get all merge=recurse
    - config.get all merge=overwrite

option-and-merge:
  config: *sources
  files: *pillar
  run:
    - config.option two
    - config.option two omit_grains=True
    - config.option nosuch
    - config.option 'db.*' wildcard=True
    - config.merge all
    - config.merge list
    - config.dot_vals db
    - config.backup_mode

sync-is-idempotent:
  files:
    salt/_modules/hello.py: "def hi():\n    return 1\n"
    salt/_states/mine.py: ""
  run:
    - saltutil.sync_all
    - saltutil.sync_all
    - $ echo '# changed' >> ../salt/_modules/hello.py
    - saltutil.sync_modules
    - saltutil.clear_cache
    - saltutil.sync_states

refreshing-pillar:
  run: saltutil.refresh_pillar
  differs: it works, where Salt looks for a minion daemon and returns false
  ours:
    /0/return: true
the-program-that-formulas-see:
  run: config.get __cli
