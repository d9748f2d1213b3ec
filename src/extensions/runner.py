"""Runs a user's Salt modules for qubesctl, with the standard library alone.

Each line on standard input or output is a message: a list that starts with its verb. While
one side waits for "ok" or "error", the other may make requests of its own. Nothing is read
from or written to disk. It must run on Python 3.8.
"""

# Running a user's code, and reporting whatever it raises, is this file's job.
# ruff: noqa: BLE001, S102

from __future__ import annotations

import contextlib
import functools
import importlib
import importlib.machinery
import importlib.util
import inspect
import json
import linecache
import logging
import os
import sys
import traceback
import types
from collections.abc import Callable, Iterator, Mapping
from typing import Any, NamedTuple

NAMESPACE = "qubesctl_loaded_"
DEEPEST_VALUE = 50
EXCEPTIONS = {
    "SaltException": (),
    "CommandExecutionError": ("SaltException",),
    "CommandNotFoundError": ("SaltException",),
    "ArgumentValueError": ("CommandExecutionError",),
    "CheckError": ("CommandExecutionError",),
    "MinionError": ("SaltException",),
    "SaltConfigurationError": ("SaltException",),
    "SaltInvocationError": ("SaltException",),
    "SaltRenderError": ("SaltException",),
    "TimeoutError": ("SaltException",),
}


def encode(value: Any, depth: int = 0) -> Any:
    """The counterpart of wire.rs. What has no form there travels as its text."""
    if depth > DEEPEST_VALUE:
        raise ValueError(f"a value is nested more than {DEEPEST_VALUE} deep")
    if value is None or isinstance(value, int):
        return value
    if isinstance(value, float):
        return {"float": repr(float(value))}
    if isinstance(value, (bytes, bytearray)):
        return {"bytes": value.hex()}
    if isinstance(value, Mapping):
        return {"dict": [encode(part, depth + 1) for pair in value.items() for part in pair]}
    if isinstance(value, (list, tuple, set, frozenset)):
        return [encode(item, depth + 1) for item in value]
    return str(value).encode(errors="replace").decode()


def decode(tagged: dict[str, Any]) -> Any:
    if "dict" in tagged:
        return dict(zip(tagged["dict"][::2], tagged["dict"][1::2]))
    return float(tagged["float"]) if "float" in tagged else bytes.fromhex(tagged["bytes"])


class Stream:
    """Takes standard input and output away from the modules and their child processes."""

    def __init__(self) -> None:
        self.input = os.fdopen(os.dup(0), "rb")
        self.output = os.fdopen(os.dup(1), "wb")
        os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
        os.dup2(2, 1)

    def send(self, *message: Any) -> None:
        self.output.write(json.dumps(encode(message)).encode() + b"\n")
        self.output.flush()

    def receive(self) -> Any:
        line = self.input.readline()
        if not line:
            # A thread that a module left running must not hold up the end of the run.
            os._exit(0)
        return json.loads(line, object_hook=decode)


class SaltError(Exception):
    """The base of the stand-in `salt.exceptions`."""

    def __init__(self, message: object = "", info: object = None) -> None:
        super().__init__(f"{message}. Additional info follows:\n\n{info}" if info else message)
        self.message = self.strerror = str(message)
        self.info = info


class Failure(Exception):
    """A request that failed, in the words that the user is to read."""


class NoSaltInternals:
    """Real Salt may be installed, but without its loader its internals would half work."""

    def find_spec(self, name: str, *_: object) -> None:
        if name.startswith("salt."):
            raise ImportError(f"'{name}' is part of Salt, and only 'salt.exceptions' is available")


def stand_in_for_salt() -> types.ModuleType:
    salt, exceptions = types.ModuleType("salt"), types.ModuleType("salt.exceptions")
    for name, parents in EXCEPTIONS.items():
        bases = tuple(getattr(exceptions, parent) for parent in parents) or (SaltError,)
        if name == "SaltInvocationError":
            bases += (TypeError,)
        setattr(exceptions, name, type(name, bases, {"__module__": exceptions.__name__}))
    vars(salt).update(exceptions=exceptions, __path__=[])
    sys.modules.update({"salt": salt, "salt.exceptions": exceptions})
    sys.meta_path.insert(0, NoSaltInternals())
    for level in ("trace", "garbage", "profile"):
        setattr(logging.Logger, level, logging.Logger.debug)
    return exceptions


def explain(error: BaseException) -> str:
    """The traceback, less the frames of this file and of the import machinery."""
    frames = traceback.extract_tb(error.__traceback__)
    own = traceback.format_list([frame for frame in frames if not frame.filename.startswith("<")])
    cause = "".join(traceback.format_exception_only(type(error), error)).splitlines()
    return f"{cause[-1]}\n{''.join(own)}{os.linesep.join(cause[:-1])}".rstrip()


class Source(NamedTuple):
    kind: str
    file: str
    origin: str
    names: list[str]
    text: bytes


class Functions(Mapping):  # type: ignore[type-arg]
    """`__salt__`, `__states__` or `__utils__`: the user's functions, then the built-in ones."""

    def __init__(self, runner: Runner, kind: str, built_in: list[str]) -> None:
        self._runner, self._kind, self._built_in = runner, kind, built_in
        self.own: dict[str, Callable[..., Any]] = {}
        self._visited: set[str] = set()

    def load(self, function: str) -> dict[str, str]:
        """Loads what could define `function`. Returns its module's fault and refusal."""
        wanted, obstacles = function.partition(".")[0], {}
        for source in self._runner.modules(self._kind):
            is_named = wanted in source.names
            may_be_named = b"__virtual__" in source.text and function not in self._built_in
            if source.origin in self._visited or not (is_named or may_be_named or not wanted):
                continue
            self._visited.add(source.origin)
            obstacle = self._add(source)
            if obstacle:
                self._visited.discard(source.origin)
                obstacles.update(obstacle if is_named or not wanted else {})
        return obstacles

    def _add(self, source: Source) -> dict[str, str]:
        try:
            module = self._runner.load(source)
            if "__init__" in vars(module):
                vars(module)["__init__"](self._runner.globals["__opts__"])
            verdict = module.__virtual__() if hasattr(module, "__virtual__") else source.names[0]
        except (Exception, SystemExit) as error:
            return {"fault": f"cannot load {source.origin}: {explain(error)}"}
        verdict, *reasons = verdict if isinstance(verdict, tuple) else (verdict,)
        if not verdict:
            reason = "".join(f": {reason}" for reason in reasons)
            return {"refusal": f"__virtual__ of {source.origin} returned False{reason}"}
        if not isinstance(verdict, str):
            verdict = getattr(module, "__virtualname__", source.names[0])
        aliases = getattr(module, "__func_alias__", {})
        for prefix in (verdict, *getattr(module, "__virtual_aliases__", ())):
            for name, function in public_functions(module):
                self.own.setdefault(f"{prefix}.{aliases.get(name, name)}", function)
        return {}

    def __getitem__(self, name: str) -> Callable[..., Any]:
        obstacles = {} if name in self.own else self.load(name)
        if name in self.own:
            return self.own[name]
        if "fault" in obstacles:
            raise KeyError(obstacles["fault"])
        if name not in self._built_in:
            raise KeyError(name)
        return functools.partial(self._runner.call_built_in, self._kind, name)

    def __iter__(self) -> Iterator[str]:
        self.load("")
        return iter({*self._built_in, *self.own})

    def __len__(self) -> int:
        return sum(1 for _ in self)

    def __bool__(self) -> bool:
        return True


def public_functions(module: types.ModuleType) -> Iterator[tuple[str, Callable[..., Any]]]:
    """As in Salt: in the order of their names, and not those imported from a library."""
    for name in getattr(module, "__load__", dir(module)):
        function = getattr(module, name, None)
        is_own = inspect.isfunction(function) and function.__module__.startswith(NAMESPACE)
        if not name.startswith("_") and (is_own or isinstance(function, functools.partial)):
            yield name, function  # type: ignore[misc]


def parameters_of(function: Callable[..., Any]) -> list[str]:
    stars = {"VAR_POSITIONAL": "*", "VAR_KEYWORD": "**"}
    parameters = inspect.signature(function).parameters.values()
    return [stars.get(parameter.kind.name, "") + parameter.name for parameter in parameters]


def accepted_by(function: Callable[..., Any], arguments: dict[str, Any]) -> dict[str, Any]:
    parameters = parameters_of(function)
    takes_any = any(parameter.startswith("**") for parameter in parameters)
    return {key: value for key, value in arguments.items() if takes_any or key in parameters}


def checked_result(returned: Any) -> dict[str, Any]:
    """A state that does not say how it went has failed."""
    if not isinstance(returned, Mapping):
        raise Failure("Malformed state return. Data must be a dictionary type.")
    missing = [key for key in ("name", "result", "changes", "comment") if key not in returned]
    if missing:
        raise Failure(f"The following keys were not present in the state return: {missing}.")
    if not isinstance(returned["changes"], Mapping):
        raise Failure("'Changes' should be a dictionary.")
    result, comment = returned["result"], returned["comment"]
    return {
        **returned,
        "result": None if result is None else bool(result),
        "comment": "\n".join(map(str, comment)) if isinstance(comment, list) else str(comment),
    }


class Runner:
    """Serves requests, and is the importer of the user's files."""

    def __init__(self, stream: Stream) -> None:
        self.stream, self.exceptions = stream, stand_in_for_salt()
        sources, functions, states = stream.receive()
        self.sources: dict[tuple[str, str], Source] = {}
        self.on_add(sources)
        self.functions = {
            "modules": Functions(self, "modules", functions),
            "states": Functions(self, "states", states),
            "utils": Functions(self, "utils", []),
        }
        names = ("__opts__", "__grains__", "__pillar__", "__low__", "__context__")
        self.globals: dict[str, dict[str, Any]] = {name: {} for name in names}
        self.loading = "utils"
        sys.meta_path.append(self)

    def modules(self, kind: str) -> list[Source]:
        """The files that are modules themselves, and not the insides of a package."""
        return [
            source
            for source in self.sources.values()
            if source.kind == kind and source.file.partition("/")[2] in ("", "__init__.py")
        ]

    def find_spec(self, name: str, *_: object) -> importlib.machinery.ModuleSpec | None:
        """A module may import its own package, its neighbours and `_utils`."""
        kinds, path = [self.loading, "utils"], name
        if name.startswith(NAMESPACE):
            kind, _dot, path = name[len(NAMESPACE) :].partition(".")
            kinds = [kind]
            if not path:
                return importlib.machinery.ModuleSpec(name, None, is_package=True)
        for kind in kinds:
            for suffix in ("/__init__.py", ".py"):
                source = self.sources.get((kind, path.replace(".", "/") + suffix))
                if source:
                    loader: Any = self
                    return importlib.machinery.ModuleSpec(
                        name, loader, loader_state=source, is_package=suffix != ".py"
                    )
        return None

    def create_module(self, _: object) -> None:
        return None

    def exec_module(self, module: Any) -> None:
        source = module.__spec__.loader_state
        text = importlib.util.decode_source(source.text)
        # Tracebacks quote lines from here: in a qube there is no such file.
        linecache.cache[source.origin] = (len(text), None, text.splitlines(True), source.origin)
        vars(module).update(self.globals, __file__=source.origin, __env__="base")
        vars(module).update(__utils__=self.functions["utils"])
        if source.kind != "grains":
            vars(module).update(__salt__=self.functions["modules"])
        if source.kind == "states":
            vars(module).update(__states__=self.functions["states"])
        exec(compile(text, source.origin, "exec", dont_inherit=True), vars(module))

    def load(self, source: Source) -> types.ModuleType:
        if not source.file.endswith(".py"):
            raise ImportError("a zip file cannot be a module here; unpack it")
        name = f"{NAMESPACE}{source.kind}.{source.names[0]}"
        sys.modules.pop(name, None)
        importlib.invalidate_caches()
        outer, self.loading = self.loading, source.kind
        try:
            return importlib.import_module(name)
        finally:
            self.loading = outer

    @contextlib.contextmanager
    def scope(self, values: dict[str, dict[str, Any]]) -> Iterator[None]:
        """Modules hold these very dictionaries, so their contents are what changes."""
        outer = {name: dict(self.globals[name]) for name in values}

        def fill(contents: dict[str, dict[str, Any]]) -> None:
            for name, content in contents.items():
                self.globals[name].clear()
                self.globals[name].update(content)

        fill(values)
        try:
            yield
        finally:
            fill(outer)

    def serve(self) -> tuple[str, Any]:
        """Answers requests until an answer to one of its own comes."""
        while True:
            verb, first, *rest = self.stream.receive()
            if verb in ("ok", "error"):
                return verb, first
            try:
                with self.scope(first):
                    self.stream.send("ok", getattr(self, f"on_{verb}")(*rest))
            except (Failure, SaltError) as error:
                self.stream.send("error", str(error))
            except (Exception, SystemExit) as error:
                self.stream.send("error", explain(error))

    def call_built_in(self, kind: str, name: str, /, *args: Any, **kwargs: Any) -> Any:
        self.stream.send(kind, name, args, kwargs)
        verb, value = self.serve()
        if verb == "error":
            raise self.exceptions.CommandExecutionError(value)
        return value

    def on_add(self, sources: list[list[Any]]) -> None:
        for kind, file, *rest in sources:
            self.sources[kind, file] = Source(kind, file, *rest)

    def on_load(self, kind: str, function: str) -> dict[str, Any]:
        functions, wanted = self.functions[kind], function.partition(".")[0]
        obstacles = functions.load(function)
        definitions = [
            {"name": name, "parameters": parameters_of(found), "doc": inspect.getdoc(found)}
            for name, found in functions.own.items()
            if wanted in ("", name.partition(".")[0])
        ]
        return {"definitions": definitions, **obstacles}

    def on_call(self, name: str, args: list[Any], kwargs: dict[str, Any]) -> dict[str, Any]:
        function = self.functions["modules"][name]
        try:
            inspect.signature(function).bind(*args, **kwargs)
        except TypeError as error:
            return {"invalid": f"{name}() {error}"}
        self.globals["__context__"].pop("retcode", None)
        value = function(*args, **kwargs)
        return {"value": value, "retcode": self.globals["__context__"].pop("retcode", 0)}

    def on_state(self, state: dict[str, Any]) -> dict[str, Any]:
        """`state` has the `function`, its `arguments`, its `low` data, `test` and `umask`."""
        name, given, low = state["function"], state["arguments"], state["low"]
        function = self.functions["states"][name]
        for module_name, module in list(sys.modules.items()):
            if module_name.startswith(NAMESPACE):
                vars(module)["__env__"] = low["__env__"]
        arguments = accepted_by(function, given)
        self.globals["__opts__"]["test"] = state["test"]
        try:
            with self.scope({"__low__": {**given, **low}}), umask(state["umask"]):
                result = checked_result(function(**arguments))
        except Failure:
            raise
        except (Exception, SystemExit) as error:
            raise Failure(f"An exception occurred in this state: {explain(error)}") from error
        ignored = [key for key in given if key not in arguments and key != "name"]
        result["warnings"] = list(result.get("warnings") or []) + [
            f"'{key}' is not an argument of {name}, and is ignored."
            for key in ignored
            if not name.endswith(".mod_watch")
        ]
        return result

    def on_render(self, renderers: str, file: dict[str, Any]) -> Any:
        names: dict[str, Any] = {"__name__": "renderers"}
        exec(compile(renderers, "<qubesctl renderers>", "exec", dont_inherit=True), names)
        return names["render"](file, functools.partial(self.call_built_in, "modules"))

    def on_grains(self) -> dict[str, Any]:
        grains: dict[str, Any] = {}
        for source in self.modules("grains"):
            try:
                module = self.load(source)
                verdict = module.__virtual__() if hasattr(module, "__virtual__") else True
                if not (verdict[0] if isinstance(verdict, tuple) else verdict):
                    continue
                for _, function in public_functions(module):
                    offered = {"grains": {**self.globals["__grains__"], **grains}, "proxy": None}
                    wanted = parameters_of(function)
                    found = function(**{key: offered[key] for key in offered if key in wanted})
                    grains.update(found if isinstance(found, Mapping) else {})
            except (Exception, SystemExit) as error:
                raise Failure(f"cannot run {source.origin}: {explain(error)}") from error
        return grains


@contextlib.contextmanager
def umask(mask: int | None) -> Iterator[None]:
    outer = None if mask is None else os.umask(mask)
    try:
        yield
    finally:
        if outer is not None:
            os.umask(outer)


def main() -> None:
    stream = Stream()
    stream.send("ready")
    Runner(stream).serve()


if __name__ == "__main__":
    main()
