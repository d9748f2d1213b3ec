# Salt needs `saltutil.sync_all` first. That qubesctl does not is tested in tests/own_modules.
_defaults:
  needs: python3
  comments: true

values-and-arguments:
  files:
    salt/_modules/kit.py: |
      from os.path import join
      __func_alias__ = {"list_": "list"}
      def list_(*args, **kwargs):
          return [list(args), {k: v for k, v in kwargs.items() if not k.startswith("__")}]
      def kinds():
          return {"none": None, "float": 1.5, "tuple": (1, "é"), "nested": {"a": [True]}}
      def pair(first, second=2):
          """Two things."""
          return [first, second]
      def _hidden():
          return 1
  run:
    - saltutil.sync_modules
    - kit.list 1 two '[3, 4]' key=true
    - kit.kinds
    - kit.pair 1
    - kit.pair
    - kit._hidden
    - kit.join a b
    - sys.list_functions kit
    - sys.doc kit.pair

dunders-in-a-function:
  config:
    grains: {role: mail}
  files:
    pillar/top.sls: "base: {'*': [data]}"
    pillar/data.sls: "site: {name: home}"
    salt/_modules/one.py: |
      def look():
          __context__["one.count"] = __context__.get("one.count", 0) + 1
          return {
              "grain": __grains__["role"], "pillar": __pillar__["site"]["name"], "id": __opts__["id"],
              "built-in": __salt__["cmd.run"]("echo hello"), "get": __salt__["pillar.get"]("site:name"),
              "config": __salt__["config.get"]("role"), "own": __salt__["two.count"](),
              "has": ["cmd.run" in __salt__, "two.count" in __salt__, "no.such" in __salt__],
          }
    user/_modules/two.py: |
      def count():
          return __context__["one.count"]
  run: ['saltutil.sync_modules saltenv=base,user', one.look]

called-by-templates:
  files:
    salt/_modules/tally.py: |
      def step():
          __context__["tally"] = __context__.get("tally", 0) + 1
          return __context__["tally"]
      def words(text):
          return text.split()
    pillar/top.sls: "base: {'*': [data]}"
    pillar/data.sls: |
      {% if 'tally.words' in salt %}
      words: {{ salt['tally.words']('a b') | tojson }}
      {% endif %}
  sls: |
    counted:
      test.succeed_without_changes:
        - name: n{{ salt['tally.step']() }}-{{ salt.tally.step() }}-{{ pillar.words[1] }}
  run: [saltutil.sync_modules, state.sls case]

virtual:
  files:
    salt/_modules/long_name.py: |
      __virtualname__ = "short"
      def __virtual__():
          return __virtualname__
      def who():
          return "short"
    salt/_modules/computed.py: |
      def __virtual__():
          return "".join(["dy", "namic"])
      def who():
          return "dynamic"
    salt/_modules/refusing.py: |
      def __virtual__():
          return False, "needs a teapot"
      def who():
          return "refusing"
  run: [saltutil.sync_modules, short.who, long_name.who, dynamic.who, refusing.who]
  says: needs a teapot

errors-and-retcodes:
  files:
    salt/_modules/bad.py: |
      from salt.exceptions import CommandExecutionError
      def refuses():
          raise CommandExecutionError("not today")
      def divides():
          return 1 / 0
      def code():
          __context__["retcode"] = 5
          return "five"
      def false():
          return {"result": False}
  run: [saltutil.sync_modules, bad.refuses, bad.divides, bad.code, bad.false]
  says: [not today, ZeroDivisionError, 'bad.py", line 5']

replaces-a-built-in-function:
  files:
    salt/_modules/test.py: |
      def ping():
          return "pong"
  run: [saltutil.sync_modules, test.ping]

packages-and-utils:
  files:
    salt/_modules/box/__init__.py: |
      def value():
          return __utils__["helper.double"](4)
    salt/_utils/helper.py: |
      def double(number):
          return 2 * number
  run: [saltutil.sync_utils, saltutil.sync_modules, box.value]

crlf-and-bom:
  files:
    salt/_modules/dos.py: "\uFEFFdef text():\r\n    return '''a\r\nb'''"
  run: [saltutil.sync_modules, dos.text]

state-applies-once:
  files:
    salt/_states/note.py: |
      import os
      def written(name, text="empty"):
          ret = {"name": name, "result": True, "changes": {}, "comment": "in place"}
          if not os.path.exists(name):
              ret["changes"] = {"text": text, "env": __env__, "id": __low__["__id__"]}
              if __opts__["test"]:
                  return {**ret, "result": None, "comment": "would write"}
              with open(name, "w") as note:
                  note.write(text)
              ret["comment"] = "written"
          return ret
  sls: |
    first:
      note.written:
        - name: @WORK@/note
        - text: hello
    follows:
      test.succeed_with_changes:
        - onchanges:
          - note: first
  run: [saltutil.sync_states, state.sls case test=True, state.sls case, state.sls case]

state-calls-built-in-states:
  files:
    salt/_states/site.py: |
      def page(name, title):
          return __states__["file.managed"](
              name, source="salt://site/page", template="jinja", context={"title": title}, mode="0640")
    salt/site/page: "{{ title }} on {{ grains.id }}\n"
  sls: |
    @WORK@/page:
      site.page:
        - title: Welcome
  run: [saltutil.sync_states, state.sls case test=True, state.sls case, state.sls case]

state-reacts-to-watch:
  files:
    salt/_states/daemon.py: |
      def up(name, **kwargs):
          return {"name": name, "result": True, "changes": {}, "comment": "up"}
      def mod_watch(name, sfun=None, **kwargs):
          return {"name": name, "result": True, "changes": {"restarted": sfun}, "comment": "restarted"}
  sls: |
    changed: test.succeed_with_changes
    same: test.succeed_without_changes
    restarts:
      daemon.up:
        - watch: [test: changed]
    stays:
      daemon.up:
        - watch: [test: same]
  run: [saltutil.sync_states, state.sls case]

state-that-does-not-say-how-it-went:
  comments: false
  files:
    salt/_states/vague.py: |
      def nothing(name):
          return None
      def raises(name):
          raise ValueError("out of tea")
      def fails(name):
          return {"name": name, "result": False, "changes": {}, "comment": "no"}
  sls: |
    a: vague.nothing
    c: vague.raises
    d: vague.fails
    e: vague.missing
  run: [saltutil.sync_states, state.sls case]
  says: [Malformed state return, out of tea, "'vague.missing' was not found"]

state-that-leaves-out-its-changes:
  files:
    salt/_states/vague.py: |
      def partly(name):
          return {"name": name, "result": True}
  sls: "a: vague.partly"
  run: [saltutil.sync_states, state.sls case]
  says: were not present in the state return
  differs: Salt's whole run ends in a KeyError. With us that one state fails.
  ours:
    /1: {exit: 2, states: [{changes: {}, comment: "The following keys were not present in the state return: ['changes', 'comment'].", result: false, state: "vague_|-a_|-a_|-partly"}]}

module-run-and-conditions:
  comments: false
  files:
    salt/_modules/ask.py: |
      def answer(value):
          return value
  sls: |
    called:
      module.run:
        - ask.answer:
          - value: 42
    skipped:
      test.succeed_with_changes:
        - unless:
          - fun: ask.answer
            args: [true]
  run: [saltutil.sync_modules, state.sls case]

grains:
  config:
    grains: {shade: configured}
  files:
    salt/_grains/paint.py: |
      def colours():
          return {"colour": "red", "shade": "module", "kernel": "Mine"}
      def from_core(grains):
          return {"has_os": "os" in grains}
      def _private():
          return {"private": True}
    salt/top.sls: "base: {'colour:red': [{match: grain}, case]}"
  sls: "matched: test.nop"
  run:
    - saltutil.sync_grains
    - grains.item colour shade kernel has_os private
    - state.highstate

does-not-load:
  files:
    salt/_modules/broken.py: "def f(:\n"
    salt/_modules/needy.py: "import no_such_library\ndef f():\n    return 1\n"
    salt/_modules/fine.py: "def f():\n    return 1\n"
  run: [saltutil.sync_modules, broken.f, needy.f, fine.f]
  says: [_modules/broken.py, SyntaxError, "No module named 'no_such_library'"]
  differs: Salt says only that the function is not available, and exits 255. We give the cause, and exit 1.
  ours:
    /1/exit: 1
    /2/exit: 1

imports-salt-internals:
  files:
    salt/_modules/inside.py: |
      import salt.utils.path
      def f():
          return bool(salt.utils.path.which("sh"))
  run: [saltutil.sync_modules, inside.f]
  says: [_modules/inside.py, "'salt.utils' is part of Salt"]
  differs: Of Salt's own Python package, only salt.exceptions is there.
  ours:
    /1: {exit: 1, error: true}
