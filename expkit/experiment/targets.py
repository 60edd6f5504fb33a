"""What a log says of its target, by which an edit or another target is noticed."""

import ast
import dis
import inspect
import linecache
import os
import shutil
import types
from collections.abc import Iterator
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from expkit._core.errors import InputError
from expkit.experiment.calls import SCALARS, Target
from expkit.experiment.commands import Command
from expkit.experiment.digests import attributes, digest, file_digest, is_file

_SCRIPTS = (".py", ".sh", ".r", ".jl", ".jar", ".pl", ".rb", ".js", ".m", ".ps1")
_LOOKUPS = ("LOAD_ATTR", "LOAD_METHOD")
_ADDERS = ("append", "add", "extend", "update", "pop", "write")


def as_target(given: Any) -> Target:
    if isinstance(given, str | os.PathLike):
        raise InputError(
            "A command is a list of arguments, never a string for a shell. Write it as in "
            "['./solver', '--seed', '{seed}', '{instance}']."
        )
    if isinstance(given, list | tuple):
        return Command(given)
    if not callable(given):
        raise InputError(f"The target is a function, or a command as a list of arguments, not {given!r}.")
    try:
        with suppress(ValueError):  # Compiled functions may have no signature.
            inspect.signature(given, follow_wrapped=False).bind({}, None, 0)
    except TypeError as error:
        raise InputError(f"The target is called as target(configuration, instance, seed), but: {error}.") from None
    return given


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
    changing = {name for each in functions for name in _changed_names(each.__code__)}
    if inspect.isfunction(start):
        names = start.__code__.co_varnames[owner is not None : start.__code__.co_argcount]
        changing |= {f"argument {i}" for i, name in enumerate(names, 1) if name in changing}
    bound = {name: value for name, value in bound.items() if name not in changing or isinstance(value, SCALARS)}

    def settings(values: dict[str, Any]) -> dict[str, Any]:
        return {name: value for name, value in values.items() if name not in changing and _is_setting(value)}

    return {
        "name": getattr(target, "__name__", type(target).__name__),
        "source": _source_digest(functions),
        "code": digest([each.__code__ for each in functions]),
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


def _reached(start: Any) -> tuple[list[types.FunctionType], dict[str, Any], dict[str, Any]]:
    """A function with those that it holds or calls in its own module; the values they hold; the globals they name."""
    functions = [start] if inspect.isfunction(start) else []
    held: dict[str, Any] = {}
    looked_up: dict[str, Any] = {}
    for function in functions:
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
        held, looked_up = own | held, named | looked_up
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


def _source_digest(functions: list[types.FunctionType]) -> str | None:
    """Comments and layout do not count. None where there is no source, or a lambda, which has no name to find."""
    codes = [each.__code__ for each in functions]
    try:
        trees = {}
        for file in {code.co_filename for code in codes}:
            linecache.checkcache(file)
            trees[file] = ast.parse("".join(linecache.getlines(file)))
        return digest([_definition(code, trees[code.co_filename]) for code in codes]) if codes else None
    except (SyntaxError, ValueError):
        return None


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
