"""The instances, initial configurations and target-runner that a scenario names."""

import math
import os
import shutil
from collections import Counter
from pathlib import Path
from typing import Any

from expkit._core.errors import InputError
from expkit._core.text import listing
from expkit.experiment.target_runners import USUAL_LAYOUT, Instance, Protocol, TargetRunner, shell_sign, words
from expkit.tuning.irace.lines import located
from expkit.tuning.irace.r_values import number_of
from expkit.tuning.irace.scenario_file import instance_files, read_configurations, read_instance_lines
from expkit.tuning.irace.scenario_options import ScenarioOptions
from expkit.tuning.space.configurations import checked
from expkit.tuning.space.parameters import Choice, Parameter
from expkit.tuning.space.space import Space

_MOST_INITIAL = 2_000
_MOST_BOUND_DIGITS = 15


def instances(options: ScenarioOptions, kind: str) -> dict[str, Instance]:
    """The "train" or "test" instances by name, numbered as irace numbers them."""
    option = f"{kind}InstancesDir"
    folder, file = options.path(option), options.path(f"{kind}InstancesFile")
    lines = read_instance_lines(file) if file else []
    rows = []
    for where, text in lines:
        with located(where):
            rows.append((text, words(text)))
    if kind == "train" and option not in options:
        # irace 3 looks in ./Instances unless told otherwise; irace 4 takes the lines as they are.
        usual = options.file.parent / "Instances"
        folder = usual if not rows or os.path.lexists(usual / rows[0][1][0]) else None
    if folder is not None and not os.path.isdir(folder):  # noqa: PTH112 - a name may be too long to ask for
        raise InputError(f"{options.where(option)}: there is no folder {folder}. Name one, or a {kind}InstancesFile.")
    if folder is not None:
        rows = [(name, [f"{folder}/{first}", *rest]) for name, (first, *rest) in rows]
        rows = rows or [(each.relative_to(folder).as_posix(), [str(each)]) for each in instance_files(folder)]
    if line := next((line for line in lines if shell_sign(line.text)), None):
        options.doubts.append(f"{line.where}: {shell_sign(line.text)} is passed on as it is, since no shell is used.")
    found, seen = {}, Counter[str]()
    for number, (name, parts) in enumerate(rows, 1):
        seen[name] += 1
        unique = name if seen[name] == 1 else f"{name} #{seen[name]}"
        found[unique] = Instance(f"{number}{'t' * (kind == 'test')}", tuple(parts))
    return found


def initial_configurations(options: ScenarioOptions, space: Space) -> list[dict[str, Any]]:
    path, parameters = options.path("configurationsFile"), space.parameters
    rows = read_configurations(path) if path else []
    if len(rows) > _MOST_INITIAL:
        raise InputError(f"{path} holds {len(rows):,} configurations, and the limit is {_MOST_INITIAL:,}.")
    found, dropped = [], {}
    for where, cells in rows:
        given = {name: _value(parameters.get(name), cell) for name, cell in cells.items()}
        with located(where):
            found.append(checked(space._rules, given, lenient=True))
        if idle := [name for name, value in given.items() if value is not None and name not in found[-1]]:
            dropped[where] = idle
    for where, idle in list(dropped.items())[:3]:
        options.doubts.append(f"{where}: the value of {listing(idle)} is ignored, since the parameter is inactive.")
    return found


def _value(parameter: Parameter | None, cell: str) -> Any:
    if isinstance(parameter, Choice) and cell in parameter.levels:
        return cell
    if cell in ("NA", "<NA>"):
        return None
    return cell if isinstance(parameter, Choice) or math.isnan(number := number_of(cell)) else number


def target_runner(options: ScenarioOptions, space: Space, capping: bool) -> TargetRunner:
    folder, script, launcher = (options.path(name) for name in ("execDir", "targetRunner", "targetRunnerLauncher"))
    if not os.path.isdir(str(folder)):  # noqa: PTH112
        raise InputError(f"{options.where('execDir')}: there is no folder {folder}. Create it.")
    if not os.path.isfile(str(script)):  # noqa: PTH113
        raise InputError(f"{options.where('targetRunner')}: there is no file {script}.")
    program = None
    if launcher is not None:
        if not (program := shutil.which(launcher) or shutil.which(options["targetRunnerLauncher"])):
            raise InputError(f"{options.where('targetRunnerLauncher')} was not found, or is not executable.")
        program = str(Path(program).absolute())
    elif not shutil.which(str(script)):
        raise InputError(f"{script} is not executable. Run chmod +x on it, or name a targetRunnerLauncher.")
    option, layout = "targetCmdline", options["targetCmdline"]
    if launcher is not None and option not in options:
        option = "targetRunnerLauncherArgs"
        layout = options[option].replace("{targetRunnerArgs}", USUAL_LAYOUT)
    for name, each in space.parameters.items():
        levels = each.levels if isinstance(each, Choice) else [""]
        if sign := next(filter(None, (shell_sign(f"{each.label}{level}") for level in levels)), None):
            options.doubts.append(f"In the switch of {name!r}, {sign} is passed on as it is, since no shell is used.")
    protocol = Protocol(
        folder=str(folder),
        labels={name: each.label or "" for name, each in space.parameters.items()},
        bound=options["boundMax"] or None,
        bound_digits=min(options["boundDigits"], _MOST_BOUND_DIGITS) if capping else None,
        needs_time=capping or options["maxTime"] > 0,
        least_time=options["minMeasurableTime"],
        retries=options["targetRunnerRetries"],
    )
    with located(options.where(option)):
        return TargetRunner(str(script), program, layout, protocol)
