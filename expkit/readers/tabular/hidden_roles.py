"""A column that groups the runs gets its role: by its name, as a factor, or by a question. It is never pooled."""

from collections.abc import Sequence
from itertools import combinations

import numpy as np
import pandas as pd

from expkit._core.column_names import names_a_result
from expkit._core.groups import count_of, members, partition
from expkit._core.questions import Answer, Question
from expkit._core.tables import Kind, is_number_column, measures
from expkit._core.text import listing
from expkit._core.vocabulary import is_counter_name, is_instance_file, is_runtime_name, named_role, plain
from expkit.readers.options import Options
from expkit.readers.tabular import diagnostics
from expkit.readers.tabular.cells import Cells
from expkit.readers.tabular.groupings import MOST_FACTOR_LEVELS, crossings, free_columns, results_start
from expkit.readers.tabular.normalize import Part
from expkit.readers.tabular.roles import TEXT, assigning, is_run_sheet

_SAMPLE, _SAMPLED_INSTANCES, _START = 200_000, 100, 20_000
_KEY_ROLES = ("algorithm", "instance", "dimension")


def with_hidden_roles(
    table: pd.DataFrame, parts: Sequence[Part], kind: Kind, options: Options, notes: list[str]
) -> tuple[pd.DataFrame, bool]:
    """The stacked parts with the roles that their columns hide, and whether a column numbers further runs."""
    if any(part.grid.typed or not part.grid.has_header or is_run_sheet(part.grid) for part in parts) or _is_tuners(
        table
    ):
        return table, False
    search = _Search(table, parts, kind, options, notes)
    while found := search.found():
        search.settle(found)
    if kind == "runs" and search.label is None and "run" not in search.given:
        diagnostics.refuse_steps(parts[0].grid, search.table)
    return search.table, bool(search.folds)


def _is_tuners(table: pd.DataFrame) -> bool:
    """Its results decided which runs were made, so its columns form no design."""
    return any(name in (".ID.", "incumbent") or name.startswith("params_") for name in table)


class _Search:
    def __init__(self, table: pd.DataFrame, parts: Sequence[Part], kind: Kind, options: Options, notes: list[str]):
        self.table, self.parts, self.kind, self.options, self.notes = table, parts, kind, options, notes
        self.given = options.columns or {}
        self.known = {key for key in ("algorithm", "instance") if any(part.states(key) for part in parts)}
        if len(parts) > 1 and not self.known >= {"algorithm"}:  # The files name them.
            self.known.add("algorithm")
        self.folds: list[str] = []
        self.label = None
        if not any(part.numbered for part in parts) or kind != "runs":
            self.label = "run"
        elif "seed" in table:
            self.label = "seed"
        spoken_for = [name for part in parts for names in part.roles.values() for name in names]
        spoken_for += [name for name in table if any(name not in part.table for part in parts)]
        if kind == "fronts" and (options.objectives or len(measures(table)) <= 2):
            spoken_for += measures(table)
        self.free = free_columns(table, spoken_for)
        if all(name in self.free for name in measures(table)):  # One at least is a result.
            self.free = [name for name in self.free if name not in measures(table)[-1:]]

    def found(self) -> list[str]:
        table, keys, names = self.table, sorted(self.known), self.free
        if self.given.get("algorithm", True) == [] and "algorithm" not in self.known:
            names = [name for name in names if named_role(name) == "instance"]
        if self.given.get("instance", True) == [] and "algorithm" in self.known:  # Its numbers are results, then.
            names = [name for name in names if is_counter_name(name) or not is_number_column(table[name])]
        if len(keys) == 2 and len(table) > _SAMPLE:  # Only a missing key could have so many values.
            names = [name for name in names if table[name].head(_START).nunique() <= _START / 2]
        if not names:
            return []
        order = list(self.parts[0].grid.cells)
        inputs = order[: results_start(table, order)]
        if self.kind == "runs":
            return [
                name for name in crossings(self._sample(), names, keys, self.label, inputs) if not self._is_index(name)
            ]
        # The points of a run may well have labels, and runs differ in their number of rows.
        names = [name for name in names if len(keys) < 2 or named_role(name) == "dimension"]
        return [name for name in names if not is_counter_name(name) and self._groups_whole_runs(name)]

    def _sample(self) -> pd.DataFrame:
        """A large table shows its design on some of its instances."""
        if len(self.table) <= _SAMPLE or "instance" not in self.known:
            return self.table
        instance = self.table["instance"]
        return self.table[instance.isin(instance.sample(_SAMPLED_INSTANCES, random_state=0))]

    def _groups_whole_runs(self, name: str) -> bool:
        """The rows of a run stand together, whereas a variable or a label changes from point to point."""
        keys = sorted(self.known)
        run = partition(self.table, [*keys, "run", name])
        stand_together = np.count_nonzero(np.diff(run)) < count_of(run)
        if count_of(run) > 0.75 * len(run) or not (stand_together or named_role(name) in _KEY_ROLES):
            return False
        return bool(crossings(self.table.iloc[np.tile(members(run), 2)], [name], keys, None, []))

    def _is_index(self, name: str) -> bool:
        """Whether a column such as `id` or `iteration` only counts runs that have no other label."""
        is_counter = is_counter_name(name)
        if self.label or not (is_counter or (self._role_of(name, []) == "index" and "instance" in self.known)):
            return False
        keys = sorted(self.known)
        if self.table.duplicated([*keys, name]).any():
            return False
        rows = self.table.sort_values(name) if is_counter else self.table.iloc[:0]
        for measure in (each for each in measures(rows) if each != name and not is_runtime_name(each)):
            steps = (rows.groupby(keys)[measure] if keys else rows[measure]).diff().dropna()
            if (steps != 0).sum() > 3 and ((steps <= 0).all() or (steps >= 0).all()):
                return False
        return True

    def settle(self, found: list[str]) -> None:
        """Gives some of these columns a role, or raises."""
        named = {name: self._role_of(name, found) for name in found}
        for name in found:
            diagnostics.refuse_measures_in_rows(self.parts[0].grid, self.table[name], self._joined("algorithm", [name]))
        lacks = {key for key in ("algorithm", "instance") if key not in self.known and key not in self.given}

        def called(*roles: str) -> list[str]:
            return [name for name in found if named[name] in roles]

        if self.kind == "runs" and (folds := called("fold")):
            self.folds += folds
            self._keep_as_labels(folds)
            if len(self.known) == 2:  # A fold's size and the like.
                self.free = [name for name in self.free if not self._is_told_by(["instance", *folds], name)]
            self.notes.append(f"{listing(folds)} numbers the runs")
        elif "instance" in lacks and called("instance"):
            self._assign("instance", [max(called("instance"), key=lambda name: self.table[name].nunique())])
        elif "instance" not in self.given and called("dimension"):
            self._assign("instance", called("dimension"))
        elif "instance" in lacks and "algorithm" in self.known and len(called("feature")) == len(found):
            self._assign("instance", found)
        elif "algorithm" in lacks and self.kind != "runs" and called("algorithm"):
            self._assign("algorithm", called("algorithm"))
        elif "algorithm" in lacks and self.kind == "runs" and self._are_trials(found):
            self.free = []
        elif "algorithm" in lacks and self.kind == "runs" and self._are_factors(found):
            self._assign("algorithm", found)
        else:
            raise self._question(found)

    def _role_of(self, name: str, found: list[str]) -> str | None:
        """By the column's values, or else its name."""
        role = named_role(name)
        if not self._labels([name]):
            return role
        levels = self.table[name].dropna().drop_duplicates().astype("str")
        is_beside_algorithm = plain(name) == "name" and "algorithm" in (*self.known, *map(named_role, found))
        if "instance" not in self.known and (is_beside_algorithm or all(map(is_instance_file, levels))):
            return "instance"
        # A `split` into train and test numbers no runs.
        return None if role in ("fold", "index") and not levels.str.contains(r"\d|^.$").all() else role

    def _labels(self, names: list[str]) -> list[str]:
        return [name for name in names if not pd.api.types.is_numeric_dtype(self.table[name])]

    def _is_told_by(self, keys: list[str], name: str) -> bool:
        return count_of(partition(self.table, [*keys, name])) == count_of(partition(self.table, keys))

    def _have_crossing_labels(self, names: list[str]) -> bool:
        pairs = combinations(self._labels(names), 2)
        return any(not (self._is_told_by([one], other) or self._is_told_by([other], one)) for one, other in pairs)

    def _are_trials(self, found: list[str]) -> bool:
        """Whether each row is a setting of its own, as in a random search, so that `found` are only some parameters."""
        if any(named_role(name) == "algorithm" for name in found) or self._tell_runs_apart(found):
            return False
        others = [name for name in measures(self.table) if name not in found]
        results = [name for name in others if names_a_result(name)]
        if len(others) <= max(len(results), 1):
            return False
        sizes = self.table.groupby([*self.known, *found], observed=True, dropna=False).size()
        is_even = (sizes == sizes.max()).mean() > 0.5
        if "instance" in self.known:
            return not is_even
        labels = self._labels(found)
        has_many = any(self.table[name].nunique() > MOST_FACTOR_LEVELS for name in labels)
        return not (labels[1:] and (is_even or has_many))

    def _tell_runs_apart(self, found: list[str]) -> bool:
        return self._repeats_labels() and not self._repeats_labels(*found)

    def _repeats_labels(self, *within: str) -> bool:
        return bool(self.label and self.table.duplicated([*self.known, self.label, *within]).any())

    def _are_factors(self, found: list[str]) -> bool:
        if any(map(is_counter_name, found)):
            return False
        if "instance" in self.known or "instance" in self.given:
            return True
        # Two labels that cross are the instance and the algorithm more often than two factors.
        return not ((len(found) == 2 and self._have_crossing_labels(found)) or self._likely_instances(found))

    def _likely_instances(self, found: list[str]) -> list[str]:
        labels = self._labels(found)

        def may_list_them(name: str) -> bool:
            if name not in labels:
                return named_role(name) in ("feature", "index")
            # Beside a `setting`, a `model` is what is solved.
            if named_role(name) == "algorithm" and not self._have_crossing_labels(found):
                return False
            levels = self.table[name].drop_duplicates().astype("str")
            return len(levels) > MOST_FACTOR_LEVELS or bool(levels.str.contains(r"\d").all())

        return sorted(filter(may_list_them, found), key=lambda name: -self.table[name].nunique())

    def _assign(self, role: str, names: list[str]) -> None:
        group = partition(self.table, names)
        levels = pd.DataFrame({name: self._as_written(name).iloc[members(group)] for name in names})
        is_bare = len(names) == 1 and role not in self.known and named_role(names[0]) == role
        words = [
            ", ".join(value if is_bare else f"{name}={value}" for name, value in row if pd.notna(value))
            for row in (zip(names, values, strict=True) for values in levels.itertuples(index=False))
        ]
        labels = pd.Series(pd.array(words, dtype="str").take(group), self.table.index).replace("", "none")
        is_part = role in self.known
        self.table = self.table.assign(**{role: self.table[role] + ", " + labels if is_part else labels})
        self.known.add(role)
        for part in self.parts:
            part.roles[role] = [*part.roles.get(role, []), *names]
        if self.kind == "fronts":
            self._keep_as_labels(names)
        self.free = [name for name in self.free if name not in names]
        self.notes.append(f"{'a part of ' if is_part else ''}the {role} is named by {listing(names)}")

    def _as_written(self, name: str) -> pd.Series:
        """`001` and `0.50` stay so in a name."""
        if not is_number_column(self.table[name]) or any(name not in part.grid.cells for part in self.parts):
            return self.table[name].astype("str")
        texts = [Cells(part.grid, None, []).text(name).loc[part.table.index] for part in self.parts]
        return pd.concat(texts, ignore_index=True).where(self.table[name].notna())

    def _keep_as_labels(self, names: list[str]) -> None:
        self.table = self.table.astype(dict.fromkeys(names, "category"))
        self.free = [name for name in self.free if name not in names]

    def _joined(self, role: str, names: list[str]) -> dict[str, object] | None:
        """The options that add these columns to a role. None where its names come from elsewhere."""
        own = self.parts[0].roles.get(role, [])
        if any(part.roles.get(role, []) != own or role in part.grid.from_path for part in self.parts):
            return None
        if role == "algorithm" and (self.parts[0].is_wide or (not own and role in self.known)):
            return None
        return assigning(self.options, **{role: [*own, *names]})

    def _question(self, found: list[str]) -> Question:
        source = self.parts[0].grid.name if len(self.parts) == 1 else "the files"
        if counters := list(filter(is_counter_name, found)):
            found = counters[:1]
        elif not self.known:  # The instance comes first; the others may then be factors.
            found = self._likely_instances(found)[:1] or found
        verb, them = ("are", "They group") if found[1:] else ("is", "It groups")
        text = f"What {verb} {listing(found)} in {source}? {them} the runs, which may then be no replicates."
        if counters:
            text += f" If the rows are the steps of a run, read {diagnostics.AS_TRACES}."
        some = {role: "Part of the" if role in self.known else "The" for role in ("instance", "algorithm")}
        choices = {f"{words} {role}": self._joined(role, found) for role, words in some.items()}
        if found[1:] and "instance" not in self.known:
            choices |= {f"{name} is the instance": self._joined("instance", [name]) for name in found[:3]}
        if self.kind == "runs" and not (counters and self.label):
            own = ["run"] if self.label == "run" else []
            if not self.table.duplicated([*self.known, *own, *found]).any():
                choices["A number for the run"] = self._joined("run", found)
        if not counters:
            are_relabelled = self.kind == "runs" and self.label == "run" and self._repeats_labels()
            choices["Only a label"] = assigning(
                self.options, **{TEXT: found}, **({"run": []} if are_relabelled else {})
            )
        are_numbers = all(is_number_column(self.table[name]) for name in found) and not counters
        if are_numbers and self.kind == "runs" and self.known == {"algorithm"} and not self._repeats_labels():
            choices["A result"] = assigning(self.options, instance=[])
        return Question(text, [Answer(label, options) for label, options in choices.items() if options])
