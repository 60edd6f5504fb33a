"""Tune what an irace scenario describes."""

import inspect
import os
import shlex
import warnings
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from expkit._core.errors import InputError, InputWarning
from expkit._core.text import count, listing, number
from expkit.experiment.target_runners import Instance
from expkit.tuning.irace import scenario_files
from expkit.tuning.irace.lines import FilePath
from expkit.tuning.irace.scenario_options import ScenarioOptions
from expkit.tuning.irace.space_files import read_space
from expkit.tuning.methods.registry import method_named
from expkit.tuning.result import Tuning
from expkit.tuning.space.encoding import Cube
from expkit.tuning.tuners import tune

_USUAL_METHOD = inspect.signature(tune).parameters["method"].default
_IRACE_METHOD = "iterated"
_RACING = {
    "testType": "test",
    "confidence": "alpha",
    "capping": "capping",
    "firstTest": "first_test",
    "eachTest": "each_test",
    "elitist": "elitist",
    "softRestart": "soft_restart",
    "nbIterations": "iterations",
    "minNbSurvival": "survivors",
}
_TESTS = {
    "f-test": "friedman",
    "friedman": "friedman",
    "t-test": "t",
    "t.none": "t",
    "t-test-holm": "t-holm",
    "t.holm": "t-holm",
    "t-test-bonferroni": "t-bonferroni",
    "t.bonferroni": "t-bonferroni",
}
# The target-runner was built for what the scenario says of these.
_SCENARIO_ONLY = {
    "target": "targetRunner",
    "space": "parameterFile",
    "instances": "trainInstancesFile",
    "cutoff": "boundMax",
    "time_budget": "maxTime",
}


def tune_scenario(path: FilePath, overrides: Mapping[str, Any] | None = None, **arguments: Any) -> Tuning:
    """Tune with an irace user's scenario file, parameters, instances and target-runner. See docs/tuning.md.

    overrides: scenario options that replace the file's, as in {"maxTime": 3600}.
    Further keywords are those of `tune`, such as method=, budget=, workers= and out=, and they too replace the file's.
    """
    return tune(**scenario_arguments(path, overrides or {}, arguments))


def scenario_arguments(path: FilePath, overrides: Mapping[str, Any], given: Mapping[str, Any]) -> dict[str, Any]:
    """The arguments for `tune`, with a warning for all that is ignored."""
    if not isinstance(overrides, Mapping):
        raise InputError(f"overrides= maps options to values, as in {{'maxTime': 3600}}, not {overrides!r}.")
    if name := next((name for name in given if name in _SCENARIO_ONLY), None):
        raise InputError(f"{name}= comes from the scenario. Set {_SCENARIO_ONLY[name]}, there or in overrides=.")
    given = {name: value for name, value in given.items() if value is not None}
    options = ScenarioOptions(path, overrides)
    digits = options.get("digits")
    if not 1 <= options["digits"] <= 15:
        raise InputError(f"{options.where('digits')} is 1 to 15, not {digits}.")
    space = read_space(str(options.path("parameterFile")), forbidden=options.path("forbiddenFile"), digits=digits)
    is_timed = options["elitist"] and options["maxTime"] > 0 and options["boundMax"] > 0
    capping = options.get("capping", is_timed)
    if capping and not options["boundMax"]:
        raise InputError(f"{options.where('capping')} needs boundMax, the longest time that a run may take.")
    if not (training := scenario_files.instances(options, "train")):
        raise InputError(f"{options.file} names no instances. Set trainInstancesDir or trainInstancesFile.")
    found = {
        "target": scenario_files.target_runner(options, space, capping),
        "space": space,
        "instances": training,
        "budget": given.get("budget") or _budget(options),
        "value": "cost",
        "initial": scenario_files.initial_configurations(options, space),
        "held_out": _held_out(options, training),
        "deterministic": options["deterministic"],
        "shuffle": options["sampleInstances"],
        "cutoff": options["boundMax"] if capping else None,
        "penalty": options["boundPar"] if capping else 1,
        "time_budget": options["maxTime"] or None,
        "out": _log(options),
        # A target-runner may write to one fixed file, so runs overlap only if the user says that they may.
        "workers": None if "client" in given else max(options["parallel"], 1),
        "timeout": options["targetRunnerTimeout"] or None,
        "rng": options.get("seed"),
        "progress": False if options["quiet"] else None,
        **_method(options, given.get("method"), capping),
    }
    if options.is_changed("boundPar") and not capping:
        options.doubts.append(f"{options.where('boundPar')} is ignored, since there is no capping.")
    for doubt in options.doubts:
        warnings.warn(doubt, InputWarning, stacklevel=3)
    return found | given


def plan(arguments: Mapping[str, Any]) -> str:
    """What is about to happen, with the call for one configuration."""
    cube, instances = Cube(arguments["space"]), arguments["instances"]
    limits = [count(arguments["budget"], "run")] if arguments["budget"] else []
    limits += [f"a time of {number(arguments['time_budget'])}"] if arguments["time_budget"] else []
    example = [*arguments["initial"], *cube.decode(cube.uniform(1, np.random.default_rng(0)))][0]
    example = example | {".ID.": 1} | ({"cutoff": arguments["cutoff"]} if arguments["cutoff"] else {})
    call = arguments["target"].filled(example, next(iter(instances.values())), 1234567)
    return (
        f"Tuning {count(cube.size, 'parameter')} on {count(len(instances), 'instance')} with the method "
        f"{arguments['method']!r}, within {listing(limits, quote=False)}. The log is {arguments['out']}.\n"
        f"A call looks like: {shlex.join(call)}"
    )


def _budget(options: ScenarioOptions) -> int | None:
    if options["minExperiments"] and not options["maxExperiments"]:
        options.doubts.append(f"{options.where('minExperiments')} is taken as the most runs to make.")
    budget = options["maxExperiments"] or options["minExperiments"]
    if not budget and not options["maxTime"]:
        raise InputError(f"{options.file} sets no budget. Set maxExperiments or maxTime.")
    return budget or None


def _log(options: ScenarioOptions) -> Path | None:
    """Beside irace's own log, which is left alone."""
    name = Path(os.path.expanduser(options["logFile"]))  # noqa: PTH111 - Path.expanduser raises for an unknown user
    return Path(str(options.path("execDir")), name.parent, f"{name.stem}.jsonl") if name.stem else None


def _held_out(options: ScenarioOptions, training: dict[str, Instance]) -> dict[str, Instance] | int | None:
    tests = scenario_files.instances(options, "test")
    trained = {each.words for each in training.values()}
    new = {name: each for name, each in tests.items() if each.words not in trained}
    if seen := [name for name in tests if name not in new]:
        fate = "They are left out" if new else f"The test is {count(len(tests), 'run')} on those, with fresh seeds"
        options.doubts.append(f"The test instances {listing(seen, most=3)} are training instances too. {fate}.")
    return new or len(tests) or None


def _method(options: ScenarioOptions, chosen: str | None, capping: bool) -> dict[str, Any]:
    """irace's own method if the scenario sets what only that has, and the options that the method takes."""
    asked = {name: options[name] for name in _RACING if options.is_changed(name)}
    if "testType" in asked:
        asked["testType"] = options.choice("testType", _TESTS)
    if "confidence" in asked:
        if not 0 < asked["confidence"] < 1:
            raise InputError(f"{options.where('confidence')} lies between 0 and 1, not at {asked['confidence']}.")
        asked["confidence"] = round(1 - asked["confidence"], 12)
    if chosen is None:
        chosen = _USUAL_METHOD if {_RACING[name] for name in asked} <= _taken_by(_USUAL_METHOD) else _IRACE_METHOD
    taken = _taken_by(chosen)
    for name in asked:
        if _RACING[name] not in taken:
            options.doubts.append(f"{options.where(name)} is ignored, since the method {chosen!r} has no such option.")
    implied = {"capping": True, "test": "t"} if capping else {}
    wanted = implied | {_RACING[name]: value for name, value in asked.items()}
    return {"method": chosen} | {name: value for name, value in wanted.items() if name in taken}


def _taken_by(method: str) -> set[str]:
    return set(inspect.signature(method_named(method, {})).parameters)
