"""`expkit lab` and `expkit course`."""

import os
import shutil
import subprocess
import sys
from pathlib import Path
from typing import Annotated

import typer

from expkit.cli.flags import plain_errors
from expkit.samples import bundled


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
    with plain_errors():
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
