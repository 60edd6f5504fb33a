"""The package declares what it imports, and imports what it declares."""

import ast
import re
import sys
import tomllib
from importlib.metadata import packages_distributions

from tests.support.paths import ROOT

PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]
# Needed without an import: `expkit lab` starts it as a program.
PROGRAMS = {"jupyterlab"}


def names(requirements):
    return {re.sub(r"[-_.]+", "-", re.match(r"[\w.-]+", each)[0]).lower() for each in requirements}


def imported():
    """The distributions that provide each module from outside."""
    modules = set()
    for path in (ROOT / "expkit").rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_text("utf-8"))):
            if isinstance(node, ast.Import):
                modules |= {alias.name.partition(".")[0] for alias in node.names}
            elif isinstance(node, ast.ImportFrom):
                modules.add(node.module.partition(".")[0])
    providers = packages_distributions()
    return {module: names(providers.get(module, [])) for module in modules - sys.stdlib_module_names - {"expkit"}}


def test_imports_and_dependencies_agree():
    required, extras = names(PROJECT["dependencies"]), PROJECT["optional-dependencies"]
    declared = required | names(extras["cluster"]) | names(extras["figures"])
    providers = imported()
    assert [module for module, found in providers.items() if not found & declared] == []
    assert required - PROGRAMS - set().union(*providers.values()) == set()
