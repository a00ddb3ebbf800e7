"""Formats figures as Markdown tables, which also read well in a terminal."""

from __future__ import annotations

import math
import re
from collections.abc import Mapping, Sequence

from tabulate import tabulate

from sd_seg_ros.support.files import printable


def markdown_table(rows: Sequence[Mapping[str, object]]) -> str:
    columns = list(dict.fromkeys(name for row in rows for name in row))
    cells = [[_cell(row.get(name)) for name in columns] for row in rows]
    return tabulate(cells, list(map(_cell, columns)), "github", disable_numparse=True)


def plain(text: str) -> str:
    """Escapes text, so that it is not read as Markdown or HTML."""
    return re.sub(r"[\\`*\[\]<>&|~$]|\b_|_\b", r"\\\g<0>", " ".join(printable(text).split()))


def _cell(value: object) -> str:
    if value is None or (isinstance(value, float) and math.isnan(value)):
        return "-"
    if isinstance(value, float):
        if 0 < abs(value) < 0.1:
            return f"{value:.2g}"
        return f"{value:.2f}" if abs(value) < 10 else f"{value:.1f}"
    return plain(str(value))
