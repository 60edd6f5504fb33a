"""The `expkit` command."""

import typer

from expkit.cli import pages, running, teaching

app = typer.Typer(
    help="Experimental analysis of optimization algorithms.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
app.command(context_settings={"allow_extra_args": True, "ignore_unknown_options": True})(teaching.lab)
app.command()(pages.report)
app.command()(pages.export)
app.command()(teaching.course)
app.command(cls=running.WithCommand)(running.run)
app.command()(running.tune)
