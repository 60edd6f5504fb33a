"""The `expkit` command."""

import inspect
import os
import re
import shutil
import subprocess
import sys
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any, Literal

import typer

from expkit import views
from expkit.errors import InputError
from expkit.export import page
from expkit.export.report import report as build_report
from expkit.readers.options import OPTION_HELP, Options, parse_option
from expkit.readers.reading import interpret, likely_kind, parse
from expkit.samples import bundled
from expkit.text import listing
from expkit.views import account
from expkit.views.controls import Toggle

app = typer.Typer(
    help="Experimental analysis of optimization algorithms.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)

_CONTROLS = {control.name: control for view in views.VIEWS for control in view.controls}
_READING_FLAGS = {name: (str, f"{text['help']} Example: {text['example']}") for name, text in OPTION_HELP.items()}
_VIEW_FLAGS = {name: (bool if isinstance(each, Toggle) else str, each.help) for name, each in _CONTROLS.items()}
Output = Annotated[Path, typer.Option("--output", "-o", help="The HTML file to write.")]


def _flag(name: str) -> str:
    return "--" + name.replace("_", "-")


def _with_flags(flags: Mapping[str, tuple[type, str]]) -> Callable[[Any], Any]:
    """Declare a command's `**flags` to typer. Those not given arrive as None."""

    def declare(command: Any) -> Any:
        own = list(inspect.signature(command).parameters.values())[:-1]
        declared = [
            inspect.Parameter(
                name,
                inspect.Parameter.KEYWORD_ONLY,
                default=None,
                annotation=Annotated[kind | None, typer.Option(_flag(name), help=text)],
            )
            for name, (kind, text) in flags.items()
        ]
        command.__signature__ = inspect.Signature([*own, *declared])
        command.__annotations__ = {each.name: each.annotation for each in (*own, *declared)}
        return command

    return declare


def _options(flags: Mapping[str, Any]) -> Options:
    return Options(**{name: parse_option(name, flags[name]) for name in OPTION_HELP if flags[name] is not None})


def _say(level: str, message: str) -> None:
    """Messages name options as Python does, so add how they are typed here."""
    named = [name for name in OPTION_HELP if re.search(rf"\b{name}=", message)]
    forms = " or ".join(f"{_flag(name)} '{OPTION_HELP[name]['example']}'" for name in named)
    typer.echo(f"{level}: {message}" + (f" (As a flag, it is written like {forms}.)" if forms else ""), err=True)


@contextmanager
def _plain_errors() -> Iterator[None]:
    try:
        yield
    except (InputError, OSError) as error:
        _say("Error", str(error))
        raise typer.Exit(1) from None


@app.command(context_settings={"allow_extra_args": True, "ignore_unknown_options": True})
def lab(
    context: typer.Context,
    folder: Annotated[str, typer.Argument(metavar="[DIR]", help="Where to put the notebooks.")] = "expkit-lab",
) -> None:
    """Put the notebooks in DIR, never overwriting, and start JupyterLab there.

    Other flags, such as --no-browser or --port=8890, go to JupyterLab.
    """
    extra = context.args
    if folder.startswith("-"):
        folder, extra = "expkit-lab", [folder, *extra]
    target = Path(folder).expanduser()
    notebooks = sorted(bundled("notebooks").glob("*.ipynb"))
    with _plain_errors():
        for files, into in (
            (notebooks, target),
            (bundled("sample_data").glob("*.csv"), target / "sample_data"),
        ):
            into.mkdir(parents=True, exist_ok=True)
            for file in files:
                if not os.path.lexists(into / file.name):
                    shutil.copyfile(file, into / file.name)
    command = [sys.executable, "-m", "jupyterlab", *extra]
    if not any("default_url" in flag for flag in extra):
        command.append(f"--LabApp.default_url=/lab/tree/{notebooks[0].name}")
    if hasattr(os, "geteuid") and os.geteuid() == 0 and "--allow-root" not in extra:
        command.append("--allow-root")  # As in a container, where there is no other user.
    typer.echo(f"The notebooks are in {target.resolve()}")
    os.chdir(target)
    if os.name == "nt":  # There exec would return to the prompt at once.
        raise typer.Exit(subprocess.call(command))
    os.execv(sys.executable, command)


@app.command()
@_with_flags(_READING_FLAGS | _VIEW_FLAGS)
def report(
    sources: Annotated[list[str], typer.Argument(metavar="SOURCE...", help="Files, folders, archives or globs.")],
    output: Output = Path("report.html"),
    kind: Annotated[
        Literal["runs", "fronts", "traces"] | None,
        typer.Option(help="What the files hold; by default told by content."),
    ] = None,
    title: Annotated[str | None, typer.Option(help="The report's title.")] = None,
    **flags: Any,
) -> None:
    """Write one offline HTML file with the analyses that fit the data."""
    with _plain_errors():
        page.check_target(output)
        options = _options(flags)
        parsed = parse(sources, options)
        kind = kind or likely_kind(parsed, options)
        # Of traces, the cutoff limits the time to a target, which is the view's business.
        reading = interpret(parsed, kind, replace(options, cutoff=None) if kind == "traces" else options)
        typer.echo(account.summary(reading))
        for warning in reading.warnings:
            _say("Warning", warning)
        given = {name: control.parse(flags[name]) for name, control in _CONTROLS.items() if flags[name] is not None}
        shown = [
            (view(reading), {each.name: given[each.name] for each in view.controls if each.name in given})
            for view in views.fitting(reading)
        ]
        if idle := [_flag(name) for name in given if not any(name in settings for _, settings in shown)]:
            raise InputError(f"{listing(idle, quote=False)} has no use for these {reading.kind}. See also --kind.")
        page.write(output, build_report(reading, shown, title))
    typer.echo(f"Wrote {output}")


@app.command()
@_with_flags(_READING_FLAGS)
def export(
    notebook: Annotated[Path, typer.Argument(help="The notebook to run. It is not changed.")],
    output: Annotated[Path | None, typer.Option("--output", "-o", help="The HTML file; by default beside it.")] = None,
    data: Annotated[
        list[str] | None,
        typer.Option(help="Your files, in place of the sample: a path or glob. May be repeated."),
    ] = None,
    **flags: Any,
) -> None:
    """Run a notebook and write one offline HTML file."""
    from expkit.export.notebook import export as export_notebook

    output = output or notebook.with_suffix(".html")
    with _plain_errors():
        page.check_target(output)
        page.write(output, export_notebook(notebook, data or [], _options(flags)))
    typer.echo(f"Wrote {output}")
