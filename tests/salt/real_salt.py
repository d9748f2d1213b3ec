"""Answers requests with real Salt: one JSON object a line in, one a line out.

Starting Salt takes over a second, so it is imported once and every request runs in a fork.
"""

import functools
import gc
import json
import logging
import os
import sys
import tempfile
import traceback
from collections.abc import Callable
from pathlib import Path
from typing import Any

import salt.cli.call
import salt.cli.caller
import salt.config
import salt.loader.lazy
import salt.state
import salt.utils.entrypoints
import salt.version

Json = dict[str, Any]
STAND_INS = Path(__file__).resolve().parent / "stand-ins"


def list_own_modules_once() -> None:
    """Salt lists its own module directories a hundred times a call; they never change."""
    package = os.path.dirname(salt.version.__file__)
    refresh = salt.loader.lazy.LazyLoader._refresh_file_mapping
    attributes = ("suffix_map", "suffix_order", "file_mapping")
    known: dict[str, Json] = {}

    def refresh_once(loader: Any) -> None:
        present = [path for path in loader.module_dirs if os.path.isdir(path)]
        if not all(path.startswith(package) for path in present):
            refresh(loader)
            return
        key = repr((present, sorted(loader.disabled), loader.static_modules))
        if key not in known:
            refresh(loader)
            known[key] = {name: getattr(loader, name) for name in attributes}
        for name, value in known[key].items():
            setattr(loader, name, value.copy())

    salt.loader.lazy.LazyLoader._refresh_file_mapping = refresh_once
    entry_points = salt.utils.entrypoints.iter_entry_points
    salt.utils.entrypoints.iter_entry_points = functools.cache(entry_points)


def warm_up() -> None:
    """Runs one harmless state, so that what Salt imports lazily is imported before the forks."""
    with tempfile.TemporaryDirectory() as root:
        config = Path(root, "minion")
        config.write_text(json.dumps({"id": "warm", "file_client": "local", "root_dir": root}))
        options = salt.config.minion_config(str(config))
        options.update(fun="state.single", arg=["test.nop", "warm"])
        salt.cli.caller.Caller.factory(options).call()
    gc.disable()


def in_fork(action: Callable[[], None]) -> Json:
    """Runs `action` as a program of its own and returns its exit code and output."""
    with tempfile.TemporaryFile() as stdout, tempfile.TemporaryFile() as stderr:
        child = os.fork()
        if child == 0:
            os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
            os.dup2(stdout.fileno(), 1)
            os.dup2(stderr.fileno(), 2)
            code = exit_code_of(action)
            sys.stdout.flush()
            sys.stderr.flush()
            os._exit(code)
        status = os.waitpid(child, 0)[1]
        stdout.seek(0)
        stderr.seek(0)
        return {
            "exit": os.waitstatus_to_exitcode(status),
            "stdout": stdout.read().decode(errors="replace"),
            "stderr": stderr.read().decode(errors="replace"),
        }


def exit_code_of(action: Callable[[], None]) -> int:
    """The code with which Python would exit after `action`."""
    try:
        action()
    except SystemExit as stop:
        if isinstance(stop.code, int):
            return stop.code & 0xFF
        if stop.code is not None:
            print(stop.code, file=sys.stderr)
            return 1
    except Exception:  # noqa: BLE001 - any crash of Salt is an answer to record
        traceback.print_exc()
        return 1
    return 0


def enter(request: Json) -> None:
    """Takes on the working directory and the environment of a request."""
    os.chdir(request["cwd"])
    os.environ.clear()
    os.environ.update(request["env"])


def call(request: Json) -> None:
    """`salt-call --local` with the arguments of the request."""
    enter(request)
    sys.argv = ["salt-call", "--local", *request["args"]]
    salt.cli.call.SaltCall().run()


def compile_each(request: Json) -> None:
    """Prints what `state.show_low_sls` gives for each SLS, loading Salt's modules only once."""
    enter(request)
    logging.disable()
    options = salt.config.minion_config(os.path.join(request["config"], "minion"))
    options["module_dirs"] = [str(STAND_INS)]
    options["grains"] = salt.loader.grains(options)
    options["saltenv"] = "base"
    compiler = salt.state.HighState(options)
    compiler.push_active()
    # Looked up for the side effect: each fork then finds the file list and the renderers loaded.
    _ = compiler.avail["base"], compiler.state.rend["jinja"], compiler.state.rend["yaml"]

    def show_low_sls(name: str) -> None:
        high, errors = compiler.render_highstate({"base": [name]})
        errors += compiler.state.verify_high(high)
        print(json.dumps({"local": errors or compiler.state.compile_high_data(high)}, default=str))
        sys.exit(1 if errors else 0)

    print(json.dumps([in_fork(functools.partial(show_low_sls, name)) for name in request["sls"]]))


def main() -> None:
    """Serves requests until the input ends."""
    list_own_modules_once()
    warm_up()
    for line in sys.stdin:
        request = json.loads(line)
        action = compile_each if "sls" in request else call
        print(json.dumps(in_fork(functools.partial(action, request))), flush=True)


if __name__ == "__main__":
    main()
