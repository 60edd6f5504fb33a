"""What the commands share: flags that are declared elsewhere, and messages in the shell's terms."""

import inspect
import re
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import Annotated, Any

import typer

from expkit.errors import InputError
from expkit.readers.options import OPTION_HELP, Options, parse_option

READING_FLAGS = {name: (str, f"{text['help']} Example: {text['example']}") for name, text in OPTION_HELP.items()}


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
    """Messages name options as Python does, so add how they are typed here."""
    named = [name for name in OPTION_HELP if re.search(rf"\b{name}=", message)]
    examples = {name: OPTION_HELP[name]["example"] for name in named}
    if suggested := re.findall(r"\bcutoff=(\d+(?:\.\d+)?(?:e[-+]?\d+)?)", message):
        examples["cutoff"] = suggested[-1]
    if suggested := re.findall(r"\bobjectives=\[('\w+'(?:, '\w+')*)\]", message):
        examples["objectives"] = re.sub("[' ]", "", suggested[-1])
    if suggested := re.findall(r"\bpattern='([\w{}/.*-]+)'", message):
        examples["pattern"] = suggested[0]
    if suggested := re.findall(r"\bmaximize=(True|False)\b", message):
        examples["maximize"] = "yes" if suggested[0] == "True" else "no"
    forms = " or ".join(f"{flag(name)} '{example}'" for name, example in examples.items())
    typer.echo(f"{level}: {message}" + (f" (As a flag, it is written like {forms}.)" if forms else ""), err=True)


@contextmanager
def plain_errors() -> Iterator[None]:
    try:
        yield
    except (InputError, OSError) as error:
        say("Error", str(error))
        raise typer.Exit(1) from None
