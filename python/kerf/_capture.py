"""A capture or a trace as NumPy columns."""

from __future__ import annotations

import json
import os
import warnings
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from kerf import _core

Columns = dict[str, NDArray[Any]]
By = Literal["kernel", "shape", "op"]


@dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Capture:
    """`summary` is the JSON of `kerf report`, and the rest are tables for `pandas.DataFrame`.

    Times are `timedelta64[ns]` from the earliest in the file, and NaT where there is none.
    """

    summary: dict[str, Any]
    dispatches: Columns
    copies: Columns
    waits: Columns
    labels: Columns
    steps: Columns
    probe_scopes: Columns

    def __repr__(self) -> str:
        dispatches, copies = len(self.dispatches["kernel"]), len(self.copies["kind"])
        return f"<kerf.Capture of {dispatches:,} dispatches and {copies:,} copies>"


def load(path: str | os.PathLike[str], *, by: By = "kernel") -> Capture:
    """Reads a capture, or another tool's trace. `by` says what makes a row of the summary."""
    summary, names, tables = _core.read(os.fsencode(path), by)
    texts = np.array([None, *(name.decode(errors="replace") for name in names)], dtype=object)

    def typed(kind: str, values: NDArray[np.int64]) -> NDArray[Any]:
        if kind == "text":
            return texts[values]
        return values.view("timedelta64[ns]") if kind == "time" else values

    columns = {
        table: {name: typed(kind, values) for name, kind, values in held} for table, held in tables
    }
    capture = Capture(summary=json.loads(summary), **columns)
    for warning in capture.summary["warnings"]:
        warnings.warn(warning, stacklevel=2)
    return capture
