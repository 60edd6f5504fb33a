"""Hashes of content and descriptions of targets, by which a log notices an edit or another experiment.

They are the same in every session, which those of pickles and reprs are not. Classes count by their names and fields,
so those of generated instances must stay. Functions of expkit count by name alone, so their code may change.
"""

import ast
import dataclasses
import dis
import hashlib
import inspect
import linecache
import os
import re
import shutil
import types
from collections.abc import Iterator, Mapping
from contextlib import suppress
from enum import Enum
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from expkit.experiment.calls import SCALARS
from expkit.experiment.commands import Command

# In each session of a log. An early one, without it, hashed the functions of expkit by their code.
HASHING = {"expkit_functions": "by name"}

_DIGITS = 16
_EXPKIT_FUNCTION = b"a function of expkit"
# The hash of whatever holds such a function begins with a k. A hash stands alone, or cut short after a #.
_MARKED_HASH = re.compile(r"^k[0-9a-f]{15}$|#k[0-9a-f]{7}\b")
_ANY_HASH = re.compile(r"^[k0-9a-f]{16}$|#[k0-9a-f]{8}\b")
_SCRIPTS = (".py", ".sh", ".r", ".jl", ".jar", ".pl", ".rb", ".js", ".m", ".ps1")
_LOOKUPS = ("LOAD_ATTR", "LOAD_METHOD")
_ADDERS = ("append", "add", "extend", "update", "pop", "write")


def digest(value: object) -> str:
    found = hashlib.sha256()
    mark = ""
    for part in _parts(value):
        if part == _EXPKIT_FUNCTION:
            mark = "k"
        found.update(b"%d:" % len(part))
        found.update(part)
    return (mark + found.hexdigest())[:_DIGITS]


def file_digest(path: str | os.PathLike[str]) -> str:
    """The start of the file's SHA-256."""
    with Path(path).open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()[:_DIGITS]


def is_file(value: object) -> bool:
    return isinstance(value, str | os.PathLike) and os.path.isfile(value)  # noqa: PTH113 - any text may be asked


def attributes(value: Any) -> dict[str, Any]:
    """An object's public state. What is private, or cached by a property, may change while it is used."""
    if dataclasses.is_dataclass(value):
        return {field.name: getattr(value, field.name, None) for field in dataclasses.fields(value)}
    state = getattr(value, "__dict__", {})
    own = {name: each for name, each in state.items() if not hasattr(getattr(type(value), name, None), "attrname")}
    return {name: each for name, each in own.items() if not name.startswith("_")} or own


def describe_target(target: Any) -> dict[str, Any]:
    """`source` and `code` hash the program, `bound` the values that it holds, `globals` those that it looks up."""
    if isinstance(target, Command):
        program, *rest = target.arguments
        files = [each for each in rest if each.lower().endswith(_SCRIPTS) and is_file(each)]
        # An interpreter that was upgraded or moved still runs the same script.
        code = digest([file_digest(each) for each in files or filter(None, [shutil.which(program)])])
        return {"name": Path(program).stem, "command": target.arguments, "code": code}
    bound: dict[str, Any] = {}
    while isinstance(target, partial):
        bound |= {f"argument {i}": each for i, each in enumerate(target.args, 1)} | target.keywords
        target = target.func
    target = getattr(target, "py_func", target)
    owner = getattr(target, "__self__", None) if inspect.isroutine(target) else target
    start = getattr(target, "__func__", target) if inspect.isroutine(target) else type(target).__call__
    functions, held, looked_up = _reached(start)
    if owner is not None:
        held |= attributes(owner)
        functions += [each for each in vars(type(owner)).values() if inspect.isfunction(each) and each is not start]
    of_expkit = [each for each in functions if _is_of_expkit(each)]
    codes = [each.__code__ for each in functions if not _is_of_expkit(each)]
    changing = {name for code in codes for name in _changed_names(code)}
    if inspect.isfunction(start):
        names = start.__code__.co_varnames[owner is not None : start.__code__.co_argcount]
        changing |= {f"argument {i}" for i, name in enumerate(names, 1) if name in changing}
    bound = {name: value for name, value in bound.items() if name not in changing or isinstance(value, SCALARS)}

    def settings(values: dict[str, Any]) -> dict[str, Any]:
        return {name: value for name, value in values.items() if name not in changing and _is_setting(value)}

    return {
        "name": getattr(target, "__name__", type(target).__name__),
        "source": _source_digest(codes, of_expkit),
        "code": digest([*codes, *of_expkit]),
        "bound": {name: _shown(value) for name, value in (settings(held) | bound).items()},
        "globals": {name: _shown(value) for name, value in settings(looked_up).items()},
    }


def target_changes(old: dict[str, Any], new: dict[str, Any]) -> list[str]:
    if old.get("command", [])[1:] != new.get("command", [])[1:] or old.get("name") != new["name"]:
        before, now = (each.get("command", each.get("name")) for each in (old, new))
        return [f"its target is {before!r}, not {now!r}"]
    # The source comes first: bytecode differs between versions of Python, and workers import a module as it is on
    # disk, though this process may hold an older one.
    kind = "source" if old.get("source") and new.get("source") else "code"
    is_same = old[kind] == new[kind]
    return value_changes(old, new, "bound") if is_same else ["the target's code has changed"]


def value_changes(old: dict[str, Any], new: dict[str, Any], group: str) -> list[str]:
    before, now = old.get(group, {}), new.get(group, {})
    changed = [name for name in before | now if before.get(name) != now.get(name)]
    return [f"the target's {name} was {before.get(name, 'not set')}, not {now.get(name, 'unset')}" for name in changed]


def is_early(session: Mapping[str, Any]) -> bool:
    return not HASHING.items() <= session.items()


def supersedes(new: object, old: object) -> bool:
    """Whether `old`, from an early session, differs only in hashes that took in the code of expkit's functions."""
    if not isinstance(new, str) or not isinstance(old, str) or _MARKED_HASH.search(old):
        return False
    return _MARKED_HASH.search(new) is not None and _ANY_HASH.sub("#", old) == _ANY_HASH.sub("#", new)


def comparable(old: Any, new: Any) -> Any:
    """What an early session recorded, with the hashes that `new` supersedes taken from there."""
    if isinstance(old, dict) and isinstance(new, dict):
        return {name: comparable(each, new.get(name)) for name, each in old.items()}
    return new if supersedes(new, old) else old


def comparable_target(session: Mapping[str, Any], new: dict[str, Any]) -> dict[str, Any]:
    """A session's target, as far as it can be compared with a later one."""
    if not is_early(session):
        return session["target"]
    old = comparable(session["target"], new)
    if old["code"] != session["target"]["code"]:  # Its values include the defaults and constants of expkit's functions.
        for group in ("bound", "globals"):
            old[group] = {name: old.get(group, {}).get(name, each) for name, each in new.get(group, {}).items()}
    return old


def _parts(root: object) -> Iterator[bytes]:
    """Without recursion, and each object once: the nodes of a graph may all refer to each other."""
    stack = [root]
    seen: dict[int, tuple[int, object]] = {}
    while stack:
        value = stack.pop()
        if (simple := _simple(value)) is not None:
            yield simple
        elif id(value) in seen:
            yield b"again %d" % seen[id(value)][0]
        else:
            if not isinstance(value, tuple):  # Python shares equal tuples as it sees fit.
                seen[id(value)] = (len(seen), value)
            inner = _inner(value)
            yield f"{type(value).__name__} of {len(inner)}".encode()
            stack += reversed(inner)


def _simple(value: object) -> bytes | None:
    if isinstance(value, np.generic):
        value = value.item()
    if isinstance(value, (*SCALARS, complex, range, os.PathLike)):
        return ascii(os.fspath(value) if isinstance(value, os.PathLike) else value).encode()
    if isinstance(value, bytes | bytearray):
        return bytes(value)
    if isinstance(value, np.ndarray) and not value.dtype.hasobject:
        return f"{value.dtype.str}{value.shape}".encode() + value.tobytes()
    return None


def _inner(value: Any) -> list[Any]:
    """What a value is made of."""
    if isinstance(value, np.ndarray):
        return [value.shape, *value.flat]
    if isinstance(value, set | frozenset):
        return sorted(value, key=_place)
    if isinstance(value, list | tuple):
        return list(value)
    if isinstance(value, Mapping):
        return [part for pair in sorted(value.items(), key=lambda pair: _place(pair[0])) for part in pair]
    if isinstance(value, pd.DataFrame):
        return [value.index.to_numpy(), *((name, column.to_numpy()) for name, column in value.items())]
    if isinstance(value, pd.Series):
        return [value.index.to_numpy(), value.to_numpy()]
    value = getattr(value, "py_func", value)  # Compiled by numba.
    if _is_of_expkit(value):
        return [_EXPKIT_FUNCTION, value.__qualname__]
    if isinstance(value, types.FunctionType):
        cells = [cell.cell_contents for cell in value.__closure__ or ()]
        return [value.__code__, value.__defaults__, *cells]
    if isinstance(value, types.CodeType):
        return [value.co_code, value.co_names, *value.co_consts]
    if isinstance(value, type | types.ModuleType | types.BuiltinFunctionType | np.ufunc):
        return [value.__name__]
    state = attributes(value)
    if state and not any(hasattr(value, name) for name in ("__len__", "__getitem__")):
        return [state]
    try:
        reduced = value.__reduce_ex__(4)
    except Exception:  # What cannot be copied, such as a lock, has no content to tell it by.
        return [state]
    if isinstance(reduced, str):
        return [reduced]
    whole = state if dataclasses.is_dataclass(value) else reduced[2:3]
    return [reduced[1], whole, *(list(items) for items in reduced[3:5] if items)]


def _is_of_expkit(value: object) -> bool:
    """Whether it is a function of expkit that its name tells apart. A wrapper may have borrowed its `__module__`."""
    if not isinstance(value, types.FunctionType) or "<" in value.__qualname__:
        return False
    return str(value.__globals__.get("__name__")).startswith("expkit.")


def _place(key: object) -> bytes:
    """A sort key. Objects keep their order among themselves."""
    if isinstance(key, frozenset):
        return b",".join(sorted(map(_place, key)))
    if isinstance(key, tuple):
        return b",".join(map(_place, key))
    return _simple(key.name if isinstance(key, Enum) else key) or b""


def _reached(start: Any) -> tuple[list[types.FunctionType], dict[str, Any], dict[str, Any]]:
    """A function with those that it holds or calls in its own module; the values they hold; the globals they name."""
    functions = [start] if inspect.isfunction(start) else []
    held: dict[str, Any] = {}
    looked_up: dict[str, Any] = {}
    for function in functions:
        if _is_of_expkit(function):
            continue
        code = function.__code__
        own = dict(
            zip(reversed(code.co_varnames[: code.co_argcount]), reversed(function.__defaults__ or ()), strict=False)
        )
        own |= function.__kwdefaults__ or {}
        for name, cell in zip(code.co_freevars, function.__closure__ or (), strict=True):
            with suppress(ValueError):  # Not assigned yet.
                own[name] = cell.cell_contents
        names = (step.argval for step in _instructions(code) if step.opname == "LOAD_GLOBAL")
        named = {name: function.__globals__[name] for name in names if name in function.__globals__}
        held = own | held
        looked_up = named | looked_up
        for name, value in (own | named).items():
            value = getattr(value, "py_func", value) if callable(value) else value
            is_near = inspect.isfunction(value) and (name in own or value.__module__ == function.__module__)
            if is_near and value not in functions:
                functions.append(value)
    return functions, held, looked_up


def _instructions(code: types.CodeType) -> Iterator[dis.Instruction]:
    yield from dis.get_instructions(code)
    for constant in code.co_consts:
        if isinstance(constant, types.CodeType):
            yield from _instructions(constant)


def _changed_names(code: types.CodeType) -> Iterator[str]:
    """What the code assigns or adds to is its state, such as a count of calls, and not a setting."""
    if code.co_name in ("__init__", "__post_init__"):
        return
    # In `calls[0] += 1` and `calls.append(1)`, the change starts where the name does.
    names: dict[object, str] = {}
    for step in _instructions(code):
        place = step.positions and (step.positions.lineno, step.positions.col_offset)
        if step.opname in ("STORE_GLOBAL", "STORE_DEREF", "STORE_ATTR"):
            yield step.argval
        elif step.opname in ("STORE_SUBSCR", "STORE_SLICE") or (step.opname in _LOOKUPS and step.argval in _ADDERS):
            yield names.get(place, "")
        elif step.opname.startswith(("LOAD_FAST", "LOAD_DEREF", "LOAD_GLOBAL", "LOAD_ATTR")):
            names[place] = step.argval[0] if isinstance(step.argval, tuple) else step.argval


def _source_digest(codes: list[types.CodeType], of_expkit: list[types.FunctionType]) -> str | None:
    """Comments and layout do not count. None where there is no source, or a lambda, which has no name to find."""
    try:
        trees = {}
        for file in {code.co_filename for code in codes}:
            linecache.checkcache(file)
            trees[file] = ast.parse("".join(linecache.getlines(file)))
        definitions = [_definition(code, trees[code.co_filename]) for code in codes]
    except (SyntaxError, ValueError):
        return None
    return digest([*definitions, *of_expkit]) if codes else None


def _definition(code: types.CodeType, tree: ast.AST) -> str:
    """By name, since lines may have been added to the file after it was imported."""
    found = [node for node in ast.walk(tree) if isinstance(node, ast.FunctionDef) and node.name == code.co_name]
    return ast.unparse(min(found, key=lambda node: abs(node.lineno - code.co_firstlineno)))


def _is_setting(value: object) -> bool:
    """Lists and dicts are left out, as targets collect things in them."""
    if isinstance(value, tuple | frozenset):
        return all(map(_is_setting, value))
    if getattr(getattr(type(value), "__dataclass_params__", None), "frozen", False):
        return True
    return isinstance(value, (*SCALARS, os.PathLike, np.generic, np.ndarray))


def _shown(value: object) -> str:
    """Text is hashed, since it may be a password."""
    return repr(value) if type(value) in (type(None), bool, int, float) else f"#{digest(value)[:8]}"
