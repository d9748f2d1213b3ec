"""The renderers `py`, `pydsl` and `pyobjects`. runner.py loads this file and calls `render`.

`call` runs a function by its name. Two names are not functions: "has" says whether there is
one, and "load" reads a file of the roots. It must run on Python 3.8.
"""

# Running a user's code, and reporting whatever it raises, is this file's job.
# ruff: noqa: BLE001, S102

from __future__ import annotations

import functools
import posixpath
import re
import traceback
import types
from collections.abc import Callable
from typing import Any

REQUISITE = re.compile(r"(listen|onchanges|onfail|prereq|require|use|watch)(_in|_any|_all)?$")
SALT_IMPORT = re.compile(r"\s*(?:import\s+salt://(\S+)|from\s+salt://(\S+)\s+import\s+(.+))\s*$")


class Attributes:
    """Answers for any attribute."""

    def __init__(self, find: Callable[[str], Any], call: Callable[..., Any] | None = None) -> None:
        self._find, self._call = find, call

    def __getattr__(self, name: str) -> Any:
        if name.startswith("__"):
            raise AttributeError(name)
        return self._find(name)

    def __getitem__(self, name: str) -> Any:
        return self._find(name)

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        if self._call is None:
            raise TypeError("this is a module, and no function")
        return self._call(*args, **kwargs)


class Salt(Attributes):
    """Both `salt["cmd.run"]` and `salt.cmd.run`."""

    def __init__(self, call: Callable[..., Any]) -> None:
        super().__init__(lambda module: Attributes(lambda name: self[f"{module}.{name}"]))
        self._run = call

    def __contains__(self, name: str) -> bool:
        return bool(self._run("has", name))

    def __getitem__(self, name: str) -> Any:
        if name not in self:
            raise KeyError(name)
        return functools.partial(self._run, name)

    def get(self, name: str, default: Any = None) -> Any:
        try:
            return self[name]
        except KeyError:
            return default


class Grains(dict):  # type: ignore[type-arg]
    """Some grains are worked out only when they are read."""

    salt: Salt

    def __missing__(self, name: str) -> Any:
        found = self.salt["grains.get"](name, None)
        if found is None:
            raise KeyError(name)
        return found

    def __contains__(self, name: object) -> bool:
        return super().__contains__(name) or self.get(str(name)) is not None

    def get(self, name: str, default: Any = None) -> Any:
        try:
            return self[name]
        except KeyError:
            return default


class Sls:
    """The states of one file, as the two small languages collect them."""

    def __init__(self) -> None:
        self.states: dict[str, dict[str, Any]] = {}
        self.extended: dict[str, dict[str, Any]] = {}
        self.included: list[Any] = []

    def data(self) -> dict[str, Any]:
        parts = {**self.states, "include": self.included, "extend": self.extended}
        return {key: part for key, part in parts.items() if part}


def execute(text: str, origin: str, names: dict[str, Any]) -> dict[str, Any]:
    exec(compile(text, origin, "exec", dont_inherit=True), names)
    return names


class Clause:
    """In pydsl, one module of one ID: `state("a").file`, with or without its function."""

    def __init__(self, dsl: Dsl, identifier: str, module: str) -> None:
        self._dsl, self._id, self._module = dsl, identifier, module

    def _items(self) -> list[Any]:
        clauses = self._dsl.states.setdefault(self._id, {})
        if self._module not in clauses:
            previous = self._dsl.previous
            clauses[self._module] = [{"require": [previous]}] if previous else []
            self._dsl.previous = {self._module: self._id} if self._dsl.is_ordered else None
        return clauses[self._module]  # type: ignore[no-any-return]

    def _relate(self, requisite: str, *others: Clause, **named: Any) -> Clause:
        pairs = [(other._module, other._id) for other in others] + list(named.items())
        self._items().extend({requisite: [{module: str(name)}]} for module, name in pairs)
        return self

    def _configure(self, name: Any = None, /, **kwargs: Any) -> Clause:
        named = kwargs if name is None else {"name": name, **kwargs}
        self._items().extend({key: value} for key, value in named.items())
        return self

    def __getattr__(self, word: str) -> Any:
        if word.startswith("_"):
            raise AttributeError(word)
        if REQUISITE.match(word):
            return functools.partial(self._relate, word)
        if word not in self._items():
            self._items().insert(0, word)
        return Attributes(functools.partial(getattr, self), self._configure)

    def __call__(self, function: str, /, *args: Any, **kwargs: Any) -> Any:
        return getattr(self, function)(*args, **kwargs)


class Declaration(Attributes):
    """In pydsl, one ID."""

    def __init__(self, dsl: Dsl, identifier: str) -> None:
        super().__init__(functools.partial(Clause, dsl, identifier))
        self._id = identifier

    def __str__(self) -> str:
        return self._id

    def __call__(self, /, *_: Any, **__: Any) -> Any:
        raise TypeError("a state cannot be applied while its file is rendered")


class Dsl(Sls):
    """`__pydsl__`."""

    def __init__(self, name: str) -> None:
        super().__init__()
        self.name, self.unnamed, self.is_ordered = name.replace(".", "-"), 0, False
        self.previous: dict[str, str] | None = None

    def set(self, *, ordered: bool) -> None:
        self.is_ordered, self.previous = ordered, None

    def state(self, identifier: str = "") -> Declaration:
        self.unnamed += not identifier
        identifier = identifier or f".{self.name}-{self.unnamed}"
        self.states.setdefault(identifier, {})
        return Declaration(self, identifier)

    def include(self, *names: str, saltenv: str = "", delayed: bool = False) -> None:
        self.included += [{saltenv: name} if saltenv else name for name in names]

    def extend(self, *clauses: Clause) -> None:
        if self.is_ordered:
            raise ValueError("Cannot extend() after the ordered option was turned on!")
        for identifier in dict.fromkeys(clause._id for clause in clauses):
            self.extended[identifier] = self.states.pop(identifier)


class Reference:
    """In pyobjects, a state that others can name. Within `with`, new states get the requisite."""

    def __init__(self, objects: Objects, module: str, name: str, requisite: str = "require") -> None:
        self.objects, self.requisite, self.data = objects, requisite, {module: name}

    def __enter__(self) -> None:
        self.objects.open.append(self)

    def __exit__(self, *_: object) -> None:
        self.objects.open.pop()


class Extension(str):
    """What `extend(ID)` gives."""

    __slots__ = ()


class Objects(Sls):
    """One pyobjects file, with those that it imports."""

    def __init__(self, names: dict[str, Any], modules: list[str], load: Callable[..., Any]) -> None:
        super().__init__()
        self.open: list[Reference] = []
        self.load, self.importing, salt = load, 0, names["__salt__"]
        self.names = {
            **{module.title().replace("_", ""): self.factory(module) for module in modules},
            **names,
            **{name: salt[f"{name}.get"] for name in ("pillar", "grains", "mine", "config")},
            "include": self.include,
            "extend": Extension,
            "Map": map_class(salt),
        }

    def include(self, *names: str) -> None:
        if not self.importing:
            self.included += names

    def factory(self, module: str) -> Attributes:
        return Attributes(
            lambda function: functools.partial(self.add, module, function),
            functools.partial(Reference, self, module),
        )

    def add(self, module: str, function: str, name: str, /, **kwargs: Any) -> Reference:
        for key, given in kwargs.items():
            if REQUISITE.match(key):
                many = given if isinstance(given, (list, tuple)) else [given]
                kwargs[key] = [it.data if isinstance(it, Reference) else it for it in many]
        for reference in self.open:
            kwargs.setdefault(reference.requisite, []).append(reference.data)
        # The states of an imported file are its own.
        if not self.importing:
            states = self.extended if isinstance(name, Extension) else self.states
            clauses, clause = states.setdefault(name, {}), f"{module}.{function}"
            if clause in clauses:
                raise ValueError(f"the ID '{name}' already has {clause}")
            clauses[clause] = [{key: kwargs[key]} for key in sorted(kwargs)]
        return Reference(self, module, name)

    def run(self, text: str, origin: str) -> dict[str, Any]:
        """Each `salt://` import becomes a call in its line, so that lines keep their numbers."""
        names = dict(self.names)
        names["__import_sls__"] = functools.partial(self.bring, names)

        def as_python(line: str) -> str:
            found = SALT_IMPORT.match(line)
            if not found:
                return line
            indentation = line[: -len(line.lstrip())]
            return f"{indentation}__import_sls__({found[1] or found[2]!r}, {found[3]!r})"

        return execute("\n".join(map(as_python, text.split("\n"))), origin, names)

    def bring(self, names: dict[str, Any], path: str, wanted: str | None) -> None:
        if self.importing > 20:
            raise ImportError(f"salt://{path} is imported in a circle")
        self.importing += 1
        try:
            imported = self.run(*self.load(path))
        finally:
            self.importing -= 1
        if wanted is None:
            stem = posixpath.splitext(posixpath.basename(path))[0]
            names[stem] = types.SimpleNamespace(**imported)
        for words in map(str.split, wanted.partition("#")[0].split(",") if wanted else ()):
            if words[0] not in imported:
                raise ImportError(f"salt://{path} has no '{words[0]}'")
            names[words[-1]] = imported[words[0]]


def map_class(salt: Salt) -> type:
    class Map:
        """A subclass takes the values of its inner classes that match a grain, then pillar's."""

        def __init_subclass__(cls) -> None:
            def grain(inner: type) -> str:
                return getattr(inner, "__grain__", "os_family")

            ranks = list(getattr(cls, "priority", ()))
            inners = [pair for pair in vars(cls).items() if isinstance(pair[1], type)]
            inners.sort(key=lambda pair: [*ranks, grain(pair[1])].index(grain(pair[1])))
            values: dict[str, Any] = {}
            for name, inner in inners:
                if salt["grains.get"](grain(inner)) == getattr(inner, "__match__", name):
                    values.update(pair for pair in vars(inner).items() if pair[0][0] != "_")
            if hasattr(cls, "merge"):
                values.update(salt["pillar.get"](cls.merge) or {})
            for name, value in values.items():
                setattr(cls, name, value)

    return Map


def data_of(file: dict[str, Any], call: Callable[..., Any]) -> Any:
    text, origin, salt = file["text"], file["origin"], Salt(call)
    grains = Grains(file["grains"])
    grains.salt = salt
    names = {"__name__": file["sls"], "__file__": origin, "context": file["variables"]}
    names.update(file["variables"], __env__=file["saltenv"], saltenv=file["saltenv"])
    shared = {"salt": salt, "grains": grains, **{key: file[key] for key in ("pillar", "opts", "sls")}}
    for name, value in shared.items():
        names[name] = names[f"__{name}__"] = value
    if file["renderer"] == "pyobjects":
        objects = Objects(names, file["modules"], functools.partial(call, "load", file["saltenv"]))
        objects.run(text, origin)
        return objects.data()
    if file["renderer"] == "pydsl":
        dsl = Dsl(file["sls"])
        names.update(__pydsl__=dsl, state=dsl.state, include=dsl.include, extend=dsl.extend)
        execute(text, origin, names)
        return dsl.data()
    if "run" not in execute(text, origin, names):
        raise NameError("the file defines no function run()")
    return names["run"]()


def render(file: dict[str, Any], call: Callable[..., Any]) -> dict[str, Any]:
    """The `data`, or a `fault` with its `line`. No source is quoted, as pillar's is secret."""
    try:
        return {"data": data_of(file, call)}
    except (Exception, SystemExit) as error:
        frames = traceback.extract_tb(error.__traceback__)
        places = [(frame.filename, frame.lineno) for frame in frames if frame.filename[0] != "<"]
        cause = str(error)
        if isinstance(error, SyntaxError):
            places.append((error.filename or "", error.lineno))
            cause = error.msg
        lines = [line for origin, line in places if origin == file["origin"]]
        if places and places[-1][0] != file["origin"]:
            cause += f", at {places[-1][0]}:{places[-1][1]}"
        return {"fault": f"{type(error).__name__}: {cause}", "line": lines[-1] if lines else None}
