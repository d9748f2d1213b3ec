# The renderers py, pydsl, pyobjects and stateconf.
_defaults:
  run: state.show_low_sls case
  config: {grains: {os_family: Debian, os: Kali, role: mail}}
  files: &pillar
    pillar/top.sls: "base: {'*': [case]}"
    pillar/case.sls: "#!py\ndef run():\n    return {'app': {'lookup': {'port': 25}, 'on': __grains__['role']}}\n"

py:
  run: [state.show_low_sls case, pillar.get app]
  files: {<<: *pillar, salt/other.sls: "other: test.nop"}
  sls: |
    #!py
    import json
    def run():
        facts = [__grains__["os"], grains.get("none", 1), __pillar__["app"]["on"], __salt__["test.echo"]("a"), __opts__["id"]]
        facts += [__env__, __sls__, "test.echo" in __salt__, "test.none" in __salt__, json.dumps(pillar["app"]["lookup"]), 1.5, None]
        return {"include": ["other"], "a": {"test.nop": [{"facts": facts}]}}
py-asks-before-it-reads:
  sls: |
    #!py
    def run():
        facts = ["dns" in __grains__, "none" in __grains__, __salt__.get("test.echo")("a"), __salt__.get("test.none", 1)]
        return {"a": {"test.nop": [{"facts": facts}]}}
pydsl-extends-nothing-once-ordered:
  sls: "#!pydsl\n__pydsl__.set(ordered=True)\nextend(state('z').test.nop(x=1))\n"
  says: after the ordered option
py-saved-on-windows: {sls: "#!py\r\ndef run():\r\n    return {'a': {'test.nop': []}}"}
py-raises: {sls: "#!py\ndef run():\n    return {}['key']\n", says: ["KeyError: 'key'", "case.sls:3"]}
py-does-not-parse: {sls: "#!py\n\ndef run(:\n", says: [SyntaxError, "case.sls:3"]}
py-without-run: {sls: "#!py\n", says: "defines no function run()"}
py-calls-what-fails: {sls: "#!py\ndef run():\n    __salt__['file.read']('/nowhere')\n", says: [/nowhere, "case.sls:3"]}
py-of-a-top:
  run: state.show_top
  files: {salt/top.sls: "#!py\ndef run():\n    return {'base': {'*': [__grains__['role']]}}\n"}
py-of-a-managed-file:
  files:
    salt/text.py: "def run():\n    return f\"{context['word']} {grains['role']} {__salt__['test.echo']('{{ a }}')} {name}\\n\"\n"
  run: [state.sls case test=True, state.sls case, state.sls case]
  sls: "@WORK@/made: {file.managed: [source: 'salt://text.py', template: py, context: {word: given}]}"

pyobjects:
  files:
    <<: *pillar
    salt/other.sls: "other: {test.nop: [a: 1]}"
    salt/lib/map.sls: |
      #!pyobjects
      Test.nop("not-of-the-importer")
      class App(Map):
          merge = "app:lookup"
          priority = ("os_family", "os")
          port, package, service = 1, "none", "none"
          class Kali:
              __grain__ = "os"
              package = "of-kali"
          class Debian:
              package, service = "of-debian", "daemon"
          class Other:
              __match__ = "RedHat"
              service = "wrong"
  run: [state.show_low_sls case, state.show_sls case]
  ignore: [order]
  sls: |
    #!pyobjects
    import salt://lib/map.sls
    from salt://lib/map.sls import App as Mail
    include("other")
    with Pkg.installed(Mail.package, version=pillar("app:none", "1")):
        with File("/etc/a", "watch"):
            Service.running(map.App.service, port=Mail.port, enable=True)
        File.managed("/etc/a", contents=salt.test.echo(grains("role")), require=[Test("other")])
    SshAuth.present("key", user="root", require_in=Service("daemon"))
    Test.nop(extend("other"), a=2)
pyobjects-twice: {sls: "#!pyobjects\nTest.nop('a')\nTest.nop('a')\n", says: ["already has test.nop", "case.sls:3"]}
pyobjects-without-its-import: {sls: "#!pyobjects\n\nimport salt://none.sls\n", says: ["there is no salt://none.sls", "case.sls:3"]}
pyobjects-import-raises:
  files: {salt/lib.sls: "#!pyobjects\n1 / 0\n"}
  sls: "#!pyobjects\nimport salt://lib.sls\n"
  says: ["lib.sls:2", "case.sls:2"]

pydsl:
  files: {salt/other.sls: "other: {test.configurable_test_state: [comment: old]}"}
  # Salt adds a state that holds the file's Python module.
  run: "state.sls case exclude='[{id: _slsmod_case}]'"
  comments: true
  sls: |
    #!pydsl
    include("other", delayed=True)
    extend(state("other").test.configurable_test_state(comment="new"))
    last = state("last")
    last.test.succeed_without_changes("named").require(test="made").watch(state("first").test)
    state("first").test("succeed_with_changes", name=__grains__["role"])
    __pydsl__.set(ordered=True)
    state("broken").test.fail_without_changes()
    state("held").test.nop()
    __pydsl__.set(ordered=False)
    state("made").test.nop()
pydsl-state-applied-at-once:
  sls: "#!pydsl\nstate('a').test.nop()\nstate('a')()\n"
  run: state.sls case
  says: ["cannot be applied while its file is rendered", "case.sls:3"]
  differs: a rendering applies no states of its own
  ours:
    /0: {exit: 1, error: true}

stateconf:
  files:
    salt/app/base.sls: |
      #!stateconf yaml . jinja
      .params:
        stateconf.set:
          - port: 22
          - host: any
      # --- end of state config ---
      .rule-{{ params.port }}:
        test.nop:
          - host: {{ params.host }} in {{ sls_dir }}
          - require: [test: plain, test: .10.0.0.1]
      .10.0.0.1: test.nop
      plain: test.nop
    salt/app/web.sls: |
      #!stateconf -s
      include: [.base]
      extend:
        .base::params:
          stateconf.set: [port: 80]
      .one: {test.nop: [name: named, require: [stateconf: .base::goal]]}
      two: test.nop
    salt/app/ordered.sls: "#!stateconf -o\n.a: test.nop\nb: test.nop\n.c: {test.nop: [require: [test: .a]]}\n"
    salt/app/piped.sls: "#!jinja|yaml|stateconf -pG\n.a: test.nop\n"
  run: [state.show_low_sls app.base, state.show_low_sls app.web, state.sls app.web, state.show_low_sls app.ordered, state.show_low_sls app.piped]
stateconf-states-do-nothing:
  sls: |
    a: {stateconf.set: [port: 80]}
    b: {stateconf.context: [port: 80]}
    c: {stateconf.context: [require: [stateconf: missing]]}
  run: [state.sls case test=True, state.sls case, state.sls case]

stateconf-names-the-line:
  sls: "#!stateconf\n\n.a:\n  test.nop:\n    - require: [test: .b]\n"
  run: state.sls case
  says: "case.sls:4"
stateconf-goal-is-taken: {sls: "#!stateconf\n.goal: test.nop\n", says: "makes the ID '.goal' itself"}
