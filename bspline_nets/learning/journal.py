"""The file in which a sweep keeps its results, so that an interrupted one can resume.

It is JSON Lines: a header that names the function, and then a line for each finished case. docs/reference/files.md
describes it.
"""

import json
import os
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import numpy as np

from ..diffusion.schedule import Schedule, to_record
from ..splines.targets import BesovTarget
from ..support import storage
from ..support.messages import brief
from .fingerprint import fingerprint

FORMAT = "bspline_nets.sweep"
VERSION = 1

Record = dict[str, Any]


class Journal:
    """The saved results of one function, as its code stands. The file is made if it does not exist."""

    def __init__(self, path: Path, function: Callable[..., Any]) -> None:
        name = getattr(function, "__qualname__", "<partial>")
        if name.endswith(">"):  # as "<lambda>" does
            raise ValueError(
                "a saved sweep knows its function by name; use def, and put fixed arguments in the grid"
            )
        self._path = path
        self._code = fingerprint(function)
        if not path.exists() or not path.stat().st_size:
            with storage.replacing(path) as file:
                file.write(_line({"format": FORMAT, "version": VERSION, "function": name}))

        # Whatever follows the last newline is a line that an interruption cut short.
        *lines, self._torn_line = path.read_bytes().split(b"\n")
        with storage.blaming(path, "sweep", "give another path, or remove the damaged line"):
            header, *rows = (json.loads(line) for line in lines if line.strip())
            if header["format"] != FORMAT:
                raise ValueError(f"its format is {header['format']}")
            storage.check_version(header, VERSION)
            saved_name = header["function"]
            # A row without a fingerprint counts for any code.
            current = [row for row in rows if row.get("code", self._code) == self._code]
            self._results = {_key(row["case"]): dict(row["result"]) for row in current}
        if saved_name != name:
            raise ValueError(f"{path} holds results of {saved_name}, not of {name}; give another path")

    def find(self, case: Record) -> Record | None:
        """Return the result that the file held for this case when it was opened, if any."""
        return self._results.get(_key(case))

    def add(self, case: Record, result: Mapping[str, Any]) -> Record:
        """Append a result, and return it as a later run will read it."""
        line = _line({"case": case, "result": dict(result), "code": self._code})
        with self._path.open("r+b") as file:
            file.seek(-len(self._torn_line), os.SEEK_END)
            file.write(line)
            file.truncate()
        self._torn_line = b""
        return json.loads(line)["result"]


def _key(case: Record) -> bytes:
    """Identify a case by its JSON, whatever the order of its arguments."""
    return _line(dict(sorted(case.items())))


def _line(record: Record) -> bytes:
    return json.dumps(record, default=_plain).encode() + b"\n"


def _plain(value: Any) -> Any:
    """Convert a NumPy value, a schedule or a Besov target for JSON, and refuse any other unknown type."""
    if isinstance(value, np.ndarray | np.generic):
        return value.tolist()
    if isinstance(value, BesovTarget):
        return value.name
    if isinstance(value, Schedule):
        return to_record(value)
    remedy = (
        "give a formula or a target's name in its place, or leave out the path"
        if callable(value)
        else "convert it"
    )
    raise ValueError(
        f"a saved sweep holds numbers, text, lists, dicts, schedules and Besov targets, "
        f"not {brief(value)}; {remedy}"
    )
