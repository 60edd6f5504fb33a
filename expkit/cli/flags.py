"""What the commands share: flags that are declared elsewhere, and messages in the shell's terms."""

import ast
import inspect
import os
import re
import shlex
import subprocess
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from typing import Annotated, Any

import typer

from expkit.errors import InputError
from expkit.readers.options import OPTION_HELP, Options, parse_option
from expkit.tables import as_list

_OPTION = re.compile(rf"\b({'|'.join(OPTION_HELP)})=")
_LONGEST_VALUE = 1000
READING_FLAGS = {name: (str, f"{text['help']} Example: {text['example']}") for name, text in OPTION_HELP.items()}
NoCode = Annotated[bool, typer.Option("--no-code", help="Show what the cells give, but not their code.")]


def flag(name: str) -> str:
    return "--" + name.replace("_", "-")


def with_flags(flags: Mapping[str, tuple[type, str]]) -> Callable[[Any], Any]:
    """Declare a command's `**flags` to typer. Those not given arrive as None."""

    def declare(command: Any) -> Any:
        own = list(inspect.signature(command).parameters.values())[:-1]
        declared = [
            inspect.Parameter(
                name,
                inspect.Parameter.KEYWORD_ONLY,
                default=None,
                annotation=Annotated[kind | None, typer.Option(flag(name), help=text)],
            )
            for name, (kind, text) in flags.items()
        ]
        command.__signature__ = inspect.Signature([*own, *declared])
        command.__annotations__ = {each.name: each.annotation for each in (*own, *declared)}
        return command

    return declare


def reading_options(flags: Mapping[str, Any]) -> Options:
    return Options(**{name: parse_option(name, flags[name]) for name in OPTION_HELP if flags[name] is not None})


def say(level: str, message: str) -> None:
    typer.echo(f"{level}: {with_hint(message)}", err=True)


def with_hint(message: str) -> str:
    """Messages name options as Python does, so add how they are typed here."""
    named = [(match[1], _literal(message[match.end() :])) for match in _OPTION.finditer(message)]
    with_value = {name for name, value in named if value is not None}
    forms = dict.fromkeys(
        f"{flag(name)} {'...' if value is None else _quoted(_typed(value))}"
        for name, value in named
        if value is not None or name not in with_value
    )
    return message + (f" (As a flag: {' or '.join(forms)})" if forms else "")


def _literal(text: str) -> object:
    """The value with which `text` begins, if any."""
    for end in (match.end() for match in re.finditer(r"[]}'\"]|\w(?![\w+-]|\.\d)", text[:_LONGEST_VALUE])):
        with suppress(SyntaxError, ValueError, TypeError):
            return ast.literal_eval(text[:end]) if not text[0].isspace() else None
    return None


def _typed(value: object) -> str:
    """The inverse of `parse_option`."""
    if isinstance(value, dict):
        return ",".join(f"{role}={'+'.join(map(_typed, as_list(names)))}" for role, names in value.items())
    if isinstance(value, list):
        return ",".join(map(_typed, value))
    if isinstance(value, bool):
        return "yes" if value else "no"
    return "..." if value is Ellipsis else str(value)


def _quoted(text: str) -> str:
    if text == "...":
        return text
    return subprocess.list2cmdline([text]) if os.name == "nt" else shlex.quote(text)


@contextmanager
def plain_errors() -> Iterator[None]:
    try:
        yield
    except (InputError, OSError) as error:
        say("Error", str(error))
        raise typer.Exit(1) from None
