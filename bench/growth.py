"""Trees whose cost once grew faster than their size. Each is made at its usual size and at ten times that."""

import json
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from measure import Job, Measured, measure_together, run
from setups import Bench, write

HIGHSTATE = ["state.highstate"]


@dataclass
class Growth:
    work: str
    usual: int
    # Writes the tree of a size into a directory, and returns the command's words.
    make: Callable[[Path, int], list[str]]
    # A shell command before each run. `{base}` stands for that directory.
    prepare: str = ""


def give(base: Path, files: dict[str, str]) -> list[str]:
    for name, text in files.items():
        write(base / f"salt/{name}.sls", text)
    write(base / "salt/top.sls", json.dumps({"base": {"target": list(files)}}))
    return HIGHSTATE


def keys(count: int) -> dict[str, str]:
    return {f"k{n}": f"value-{n}" for n in range(count)}


def give_pillar(base: Path, count: int) -> None:
    write(base / "pillar/top.sls", "base: {target: [data]}")
    write(base / "pillar/data.sls", json.dumps({"d": keys(count)}))


def sls_reading_pillar(base: Path, size: int) -> list[str]:
    give_pillar(base, size * 10)
    return give(base, {f"s{n}": f"{{{{ pillar.d.k{n} }}}}: test.nop" for n in range(size)})


def templates_reading_pillar(base: Path, size: int) -> list[str]:
    give_pillar(base, size * 10)
    for n in range(size):
        write(base / f"salt/t{n}", f"{{{{ pillar.d.k{n} }}}}\n")
    states = (f"{base}/f{n}: {{file.managed: [source: 'salt://t{n}', template: jinja]}}\n" for n in range(size))
    return give(base, {"all": "".join(states)})


def sls_importing_a_map(base: Path, size: int) -> list[str]:
    lookup = json.dumps({"default": keys(size * 10)})
    chosen = f"salt['grains.filter_by']({lookup}, merge=salt['pillar.get']('app:lookup'))"
    write(base / "salt/map.jinja", f"{{% set app = {chosen} %}}")
    sls = "{%% from 'map.jinja' import app %%}{{ app.k%d }}: test.nop"
    return give(base, {f"s{n}": sls % n for n in range(size)})


def sls_importing_a_formula_map(base: Path, size: int) -> list[str]:
    write(base / "salt/defaults.yaml", json.dumps({"default": keys(size * 10)}))
    write(base / "salt/base.jinja", "{% import_yaml 'defaults.yaml' as defaults %}")
    chosen = "salt['grains.filter_by'](defaults, merge=salt['config.get'](root, {}))"
    lines = ["from 'base.jinja' import defaults", f"set config = {chosen}", "set app = config"]
    write(base / "salt/map.jinja", "".join(f"{{% {line} %}}" for line in lines))
    sls = "{%% set root = 'app' %%}{%% from 'map.jinja' import app with context %%}{{ app.k%d }}: test.nop"
    return give(base, {f"s{n}": sls % n for n in range(size)})


def sls_reading_a_list(base: Path, size: int) -> list[str]:
    write(base / "pillar/top.sls", "base: {target: [data]}")
    write(base / "pillar/data.sls", json.dumps({"l": list(keys(size * 10))}))
    return give(base, {f"s{n}": f"{{{{ pillar.l[{n}] }}}}: test.nop" for n in range(size)})


def config_get_in_a_loop(base: Path, size: int) -> list[str]:
    give_pillar(base, size)
    return give(base, {"all": "{% for k in pillar.d %}\n{{ salt['config.get']('d')[k] }}: test.nop\n{% endfor %}"})


def pillar_get_in_a_loop(base: Path, size: int) -> list[str]:
    give_pillar(base, size)
    return give(base, {"all": "{% for k in pillar.d %}\n{{ salt['pillar.get']('d')[k] }}: test.nop\n{% endfor %}"})


def require_in_on_names(base: Path, size: int) -> list[str]:
    def names(prefix: str) -> list[str]:
        return [f"{prefix}-{n}" for n in range(size)]

    first = {"test.nop": [{"names": names("a")}, {"require_in": [{"test": "second"}]}]}
    return give(base, {"all": json.dumps({"first": first, "second": {"test.nop": [{"names": names("b")}]}})})


def requisites_by_glob(base: Path, size: int) -> list[str]:
    pairs = (f"a-x-{n}-z: test.nop\nb{n}: {{test.nop: [require: [test: '*x-{n}-*']]}}\n" for n in range(size))
    return give(base, {"all": "".join(pairs)})


def one_state(base: Path, function: str, **arguments: object) -> list[str]:
    state = {f"{base}/edited": {function: [{name: value} for name, value in arguments.items()]}}
    return give(base, {"all": json.dumps(state)})


def ini_options(base: Path, size: int) -> list[str]:
    return one_state(base, "ini.options_present", sections={"main": keys(size)})


def appended_lines(base: Path, size: int) -> list[str]:
    return one_state(base, "file.append", text=list(keys(size).values()))


def key_values(base: Path, size: int) -> list[str]:
    return one_state(base, "file.keyvalue", key_values=keys(size), append_if_not_found=True)


def enabled_tops(base: Path, size: int) -> list[str]:
    for n in range(size):
        write(base / f"salt/t{n}/init.top", "base: {}")
    return ["top.enable", *(f"t{n}" for n in range(size))]


ALL = [
    Growth("SLS files that each read `pillar.d.kN`, of ten times as many keys", 50, sls_reading_pillar),
    Growth("managed templates that do so", 50, templates_reading_pillar),
    Growth("SLS files that import one `map.jinja` of ten times as many keys", 50, sls_importing_a_map),
    Growth("SLS files that import it with context, from a YAML file", 50, sls_importing_a_formula_map),
    Growth("SLS files that each read one item of a pillar list ten times as long", 50, sls_reading_a_list),
    Growth("turns of a loop over `salt['config.get']('d')[k]`", 200, config_get_in_a_loop),
    Growth("turns of a loop over `salt['pillar.get']('d')[k]`", 200, pillar_get_in_a_loop),
    Growth("`names` with `require_in` on an ID with as many", 100, require_in_on_names),
    Growth("requisites by a glob such as `*x-N-*`", 250, requisites_by_glob),
    Growth("new options in `ini.options_present`", 250, ini_options, ": >{base}/edited"),
    Growth("settled options in `ini.options_present`", 250, ini_options),
    Growth("new lines in `file.append`", 1000, appended_lines, ": >{base}/edited"),
    Growth("settled lines in `file.append`", 1000, appended_lines),
    Growth("new lines in `file.keyvalue`", 1000, key_values, ": >{base}/edited"),
    Growth("settled lines in `file.keyvalue`", 1000, key_values),
    Growth("names for `top.enable`", 20, enabled_tops, "rm -rf {base}/salt/_tops"),
]


def usual_and_tenfold(bench: Bench, growth: Growth, runs: int = 11) -> list[Measured]:
    jobs = []
    for size in (growth.usual, growth.usual * 10):
        base = bench.scratch / f"growth-{ALL.index(growth)}-{size}"
        roots = {"file_roots": {"base": [f"{base}/salt"]}, "pillar_roots": {"base": [f"{base}/pillar"]}}
        write(base / "minion", json.dumps({"id": "target", "root_dir": str(base), **roots}))
        write(base / "edited", "")
        command = bench.qubesctl(base, *growth.make(base, size))
        run(command)
        jobs.append(Job(command, runs, growth.prepare.format(base=base)))
    return measure_together(*jobs)
