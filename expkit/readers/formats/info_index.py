"""The .info index that COCO and the older IOHprofiler share: `key = value` pairs, then a file and its runs."""

import re
from dataclasses import dataclass

from expkit._core.errors import InputError
from expkit.readers.sources import File

_SIGNATURE = re.compile(
    r"(?=\w+ *=)(?:(?=.*\bfuncId *=)(?=.*\bDIM *=)|(?=.*\balgorithm *=)(?=.*\bindicator *= *'hyp'))", re.IGNORECASE
)
# A quote ends a text only before the next pair, as names may hold quotes and commas.
_PAIR = re.compile(r"""\s*(\w[\w .-]*?)\s*=\s*(?:(['"])(.*?)\2(?=\s*(?:,\s*\w[\w .-]*=|,?\s*$))|([^,'"]*))\s*(?:,|$)""")
_RUN = re.compile(r"(\d{1,15})(?::\s*(\d{1,15}(?:\.\d*)?(?:e\+?0*1?\d)?)\s*\|\s*([^;|:\s]+)(?:;.*)?)?")


@dataclass(frozen=True)
class Entry:
    """One line of runs, with the pairs that hold for it. Keys are in lower case."""

    where: str
    pairs: dict[str, str]
    path: str
    instances: list[int]
    # 0 for a run that never finished.
    used: list[float]
    # The last run's final value as the index rounds it, or NaN.
    final: float

    def text(self, *keys: str) -> str:
        """The value under the first of these keys that is there."""
        for key in keys:
            if self.pairs.get(key.lower()):
                return self.pairs[key.lower()]
        raise InputError(f"{self.where}: no {keys[0]} is given for these runs. Is the file damaged?")

    @property
    def dimension(self) -> int:
        if not re.fullmatch(r"[0-9]{1,9}", text := self.text("DIM")):
            raise InputError(f"{self.where}: the dimension of these runs is {text!r}, not a whole number.")
        return int(text)


def is_index(file: File) -> bool:
    return _SIGNATURE.match(file.head) is not None


def entries(file: File) -> list[Entry]:
    found: list[Entry] = []
    pairs: dict[str, str] = {}
    unanswered = 0
    for number, line in enumerate(map(str.strip, (file.text or "").split("\n")), 1):
        if not line or line.startswith("%"):
            continue
        own, rest = _leading_pairs(line)
        where = f"{file.name}, line {number}"
        if not rest:
            pairs, unanswered = own, number
            continue
        found.append(_entry(where, pairs | own, rest))
        unanswered = 0
    if unanswered or not found:
        raise InputError(f"{file.name}, line {unanswered or 1}: no line of runs follows. Is the file cut short?")
    file.release()
    return found


def _leading_pairs(line: str) -> tuple[dict[str, str], str]:
    pairs, position = {}, 0
    while match := _PAIR.match(line, position):
        pairs[match[1].lower()] = (match[3] if match[2] else match[4]).strip()
        position = match.end()
    return pairs, line[position:].strip()


def _entry(where: str, pairs: dict[str, str], text: str) -> Entry:
    path, *items = (item.strip() for item in text.rstrip(",").split(","))
    if not path.lower().endswith("dat"):
        raise InputError(f"{where}: expected a .dat file and its runs, found {text[:60]!r}. Is the file damaged?")
    instances, used, final = [], [], float("nan")
    for item in items:
        try:
            if (run := _RUN.fullmatch(item)) is None:
                raise ValueError
            final = float(run[3] or "nan")
        except ValueError:
            raise InputError(
                f"{where}: {item[:60]!r} is not instance:evaluations|value. Is the file damaged or cut short?"
            ) from None
        instances.append(int(run[1]))
        used.append(float(run[2] or 0))
    return Entry(where, pairs, path, instances, used, final)
