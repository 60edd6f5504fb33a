"""Lets the user correct roles and directions, and change the readers' other options."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any, get_args

import ipywidgets
import pandas as pd

from expkit._core.tables import KEYS, Kind, as_list, measures
from expkit.readers.options import OPTION_HELP, Options, applies
from expkit.readers.pipeline import Reading
from expkit.views import account
from expkit.views.questions import read_option, typed_option
from expkit.widgets.parts import Chips, button, row, styled

_TYPED = ("cutoff", "pattern", "snapshots", "split_runs", "wide", "decimal", "sheet", "encoding", "instances")
_PAIRS = ("statuses", "names")
_ROLES = (*KEYS, "time", "best", "text")
_LABELS = {"text": "Keep as text", "objectives": "Objectives", "maximize": "Maximised"}
_AUTOMATIC = "automatic"
_IDLE_CHIPS = {None: ("best",), "runs": ("best", "objectives"), "fronts": ("time", "best"), "traces": ("objectives",)}


class RoleEditor(ipywidgets.VBox):
    def __init__(self, kind: Kind | None, on_apply: Callable[[], object]) -> None:
        """With a `kind`, the user cannot choose another."""
        self._fixed_kind = kind
        fit = {"description_width": "initial"}
        self.kind = ipywidgets.Dropdown(options=[_AUTOMATIC, *get_args(Kind)], description="Read as", style=fit)
        self.chips = {
            name: styled(Chips(label=_LABELS.get(name, name.capitalize())), f"ek-role-{name}")
            for name in (*_ROLES, "objectives", "maximize")
        }
        self.fields = {
            name: ipywidgets.Text(
                description=OPTION_HELP[name]["label"],
                placeholder=f"{name}, e.g. {OPTION_HELP[name]['example']}",
                tooltip=OPTION_HELP[name]["help"],
                style=fit,
            )
            for name in (*_TYPED, *_PAIRS)
            if kind is None or applies(name, kind)
        }
        self.apply = button("Apply", on_apply, button_style="primary")
        self._options = Options()
        self._shown: dict[str, Any] = {}
        typed = row(*([] if kind else [self.kind]), *self.fields.values(), self.apply)
        super().__init__([*self.chips.values(), typed])
        self.add_class("ek-roles")

    def show(self, columns: Sequence[str], reading: Reading | None, kind: Kind | None, options: Options) -> None:
        """Offer the file's columns, with the roles that they got; `reading` is None if that failed."""
        self._options = options
        self.kind.value = kind or _AUTOMATIC
        kind = reading.kind if reading else kind
        found = reading.files[0].roles if reading else options.columns or {}
        for name, chips in self.chips.items():
            offered, value = list(columns), list(found.get(name, []))
            if name == "objectives":
                value = measures(reading.table) if reading else as_list(options.objectives or [])
            elif name == "maximize" and reading:
                offered = account.directed_columns(reading)
                value = [each for each, up in zip(offered, account.maximised(reading), strict=True) if up]
            is_idle = name in _IDLE_CHIPS[kind]
            chips.options, chips.value = offered, [each for each in value if each in offered]
            chips.layout.display = "none" if is_idle or not offered else None
        for name, field in self.fields.items():
            held = getattr(options, name)
            held = "a DataFrame" if isinstance(held, pd.DataFrame) else held
            field.value = "" if held is None else typed_option(name, held)
        self._shown = {name: widget.value for name, widget in (self.chips | self.fields).items()}

    def chosen(self) -> tuple[Kind | None, Options]:
        """The options in force, with what the user has changed since `show`."""
        changed = {
            name: each.value for name, each in (self.chips | self.fields).items() if each.value != self._shown[name]
        }
        roles = {name: changed.pop(name) for name in _ROLES if name in changed}
        options = {
            name: read_option(name, value.strip()) if value.strip() else None
            for name, value in changed.items()
            if name in self.fields
        }
        taken = {column for columns in roles.values() for column in columns}
        if roles:
            options["columns"] = {**(self._options.columns or {}), **roles}
        objectives = changed.get("objectives", self._options.objectives) or []
        options["objectives"] = [name for name in objectives if name not in taken] or None
        if "maximize" in changed or not isinstance(self._options.maximize, Mapping | None):
            flags = self.chips["maximize"]
            kept = [name for name in options["objectives"] or flags.options if name not in taken]
            options["maximize"] = [name for name in flags.value if name in kept] or False
        kind = self._fixed_kind or (None if self.kind.value == _AUTOMATIC else self.kind.value)
        return kind, replace(self._options, **options)
