"""Reads the class files of labelling tools and public data sets. Ambiguous files are refused."""

from __future__ import annotations

import csv
import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from sd_seg_ros.network.weights import Colour
from sd_seg_ros.support.errors import InputError
from sd_seg_ros.support.files import read_lines

Lines = list[tuple[int, str]]
Row = dict[str, str]

VOID_NAMES = ("void", "unlabeled", "unlabelled", "ignore", "__ignore__")
_PREFIX = "(class|label|category|object|mask)"
HEADERS = {
    "name": f"(list(of)?)?({_PREFIX}?names?|class(es)?|labels?|categor(y|ies))(list|map)?",
    "id": f"({_PREFIX}|train|pixel|gr[ae]y)?(id|index|idx|value)",
    "colour": f"{_PREFIX}?(colou?r|hex|rgb|colou?r(hex|rgb|code)|(hex|rgb)colou?r)",
    "r": "r|red",
    "g": "g|green",
    "b": "b|blue",
}
# The columns of a file without a header, by its pattern: `0` is a number, and `a` is the name
HEADERLESS_COLUMNS = {
    "a": ("name",),
    "0a": ("id", "name"),
    "a000": ("name", "r", "g", "b"),
    "000a": ("r", "g", "b", "name"),
    "0a000": ("id", "name", "r", "g", "b"),
}
LINE_PATTERNS = [
    r"(?P<name>.+?) *: *(?P<r>\d+) *[,;\t] *(?P<g>\d+) *[,;\t] *(?P<b>\d+) *(:.*)?",  # CVAT's
    r"((?P<id>\d+)[\s,;:=]+)?(?P<name>\D.*?)[\s,;:=]+(?P<colour>#[0-9a-fA-F]{6})",
    r"(?P<id>\d+) *[:=] *(?P<name>[^\d\s][^,;\t:=]*)",
    r"(?P<name>[^,;\t:=]+?) *[:=] *(?P<id>\d+)",
    r"(?P<colour>#[0-9a-fA-F]{6})[\s,;:=]+(?P<name>\D[^,;\t]*)",
]
COMMENT = re.compile(r'"?#(?![0-9a-fA-F]{6}\b)')  # but not a hex colour
NUMBER = re.compile(r"\d+([.,]0+)?")
TITLE_PATTERN = re.compile(
    r"class|label|categor|names|list|legend|data ?set|export|table|sheet|:$|(\S+ ){2}", re.I
)


class Entry(NamedTuple):
    id: int
    name: str
    colour: Colour | None


def read_class_file(path: Path) -> list[Entry]:
    """Without an id column, the rows are numbered from 0."""
    if path.suffix.lower() in (".json", ".yaml", ".yml", ".xml", ".xlsx"):
        raise InputError(f"{path} must be a list or a table, as .txt or .csv: a class on each line")
    lines = read_lines(path, comments=True)
    comments = [(number, line) for number, line in lines if COMMENT.match(line)]
    # `#` can head a column, and LabelMe gives its first line the id -1.
    kept = [each for each in lines if each not in comments and each[1] != "__ignore__"]
    rows = list(_rows(lines, kept, path))
    entries: list[Entry] = []
    seen: dict[tuple[str, object], int] = {}
    for number, row in rows:
        if row.keys() != rows[0][1].keys():
            raise InputError(
                f"{path}, line {number}: it has {' '.join(row)}, and the lines before it "
                f"{' '.join(rows[0][1])}"
            )
        entry = _entry(row, len(entries), f"{path}, line {number}")
        for key in entry._replace(name=entry.name.lower())._asdict().items():
            if key[1] is not None and seen.setdefault(key, number) != number:
                raise InputError(
                    f"{path}, line {number}: line {seen[key]} has the {key[0]} {key[1]} too"
                )
        entries.append(entry)
    if rows and "id" not in rows[0][1]:
        _check_numbering(path, rows, comments)
    return entries


def might_be_a_title(entries: list[Entry]) -> bool:
    """Whether the first line of a list of names looks like a title rather than a class."""
    first, *rest = (entry.name for entry in entries)
    plain = all(entry.id == n and not entry.colour for n, entry in enumerate(entries))
    capital = first != first.lower() and all(name == name.lower() for name in rest)
    worded = bool(TITLE_PATTERN.search(first)) and not all(map(TITLE_PATTERN.search, rest))
    return plain and (capital or worded) and first.lower() not in VOID_NAMES


def _check_numbering(path: Path, rows: list[tuple[int, Row]], comments: Lines) -> None:
    """For a file without ids: refuses lines that make the numbering of its rows ambiguous."""
    only_names = len(rows[0][1]) == 1
    for number, line in comments:
        between = rows[0][0] < number < rows[-1][0] or (number < rows[0][0] and line[1:2].isalnum())
        if between and (only_names or any(re.fullmatch(form, line) for form in LINE_PATTERNS[:2])):
            raise InputError(
                f"{path}, line {number}: is {line!r} a comment or a class? The ids after it depend "
                "on that. Remove the line, or put each class's id before its name"
            )
    if only_names and all(re.search(r"^\W*\d+\W|[^\w.]\d+\W*$", row["name"]) for _, row in rows):
        raise InputError(
            f"{path}: every name has a number. If that is its id, put it first, with a space"
        )


def _rows(lines: Lines, kept: Lines, path: Path) -> Iterator[tuple[int, Row]]:
    for number, line in lines:
        delimiter = _delimiter(line)
        titles = _cells(line, delimiter)
        keys = (
            [_column_key(line)]
            if _column_key(line) and delimiter == " "
            else list(map(_column_key, titles))
        )
        known = [key for key in keys if key]
        commented = (number, line) not in kept and (titles[0] != "#" or delimiter == " ")
        # A header with several known columns may have a title above it.
        is_first = (number, line) in kept[:1] and (delimiter != " " or len(keys) == 1)
        is_first &= not any(map(NUMBER.fullmatch, titles))
        if "name" in known and not commented and (len(known) > 1 or is_first or titles[0] == "#"):
            below = [each for each in kept if each[0] > number]
            if len(keys) == 1:
                kept = below
                break
            yield from _table_rows(titles, keys, below, delimiter, f"{path}, line {number}")
            return
    for number, line in kept:
        yield number, _parse_line(line, f"{path}, line {number}")


def _column_key(cell: str) -> str | None:
    word = re.sub(r"[\W_]", "", cell.lower())
    return next((key for key, form in HEADERS.items() if re.fullmatch(form, word)), None)


def _table_rows(
    titles: list[str], keys: list[str | None], lines: Lines, delimiter: str, where: str
) -> Iterator[tuple[int, Row]]:
    cells = [_cells(line, delimiter) for _, line in lines]
    if too_long := next((row for row in cells if any(row[len(keys) :])), None):
        raise InputError(f"{where}: the row {delimiter.join(too_long)!r} has more cells than this")
    columns: dict[str, list[str]] = {}
    for position, (title, key) in enumerate(zip(titles, keys, strict=True)):
        column = [row[position] if position < len(row) else "" for row in cells]
        could_be_ids = all(map(NUMBER.fullmatch, column)) and len(set(column)) == len(column)
        if could_be_ids and key == "name" and keys.count("name") > 1:
            key = "id"  # as in `label,name`
        if key and columns.setdefault(key, column) != column:
            raise InputError(
                f"{where}: two columns give the {key}. Keep the one that the masks use"
            )
        if not key and could_be_ids and "id" not in keys:
            raise InputError(
                f"{where}: does the column {title!r} hold the masks' ids? If so, call it `id`; if "
                "not, remove it"
            )
    for index, (number, _) in enumerate(lines):
        yield number, {key: column[index] for key, column in columns.items()}


def _delimiter(line: str) -> str:
    return next((mark for mark in "\t;," if mark in line), " ")


def _cells(line: str, delimiter: str) -> list[str]:
    (cells,) = csv.reader([line.replace("\0", " ")], delimiter=delimiter, skipinitialspace=True)
    return [cell.strip() for cell in cells]


def _parse_line(line: str, where: str) -> Row:
    for form in LINE_PATTERNS:
        if match := re.fullmatch(form, line.replace('"', "").rstrip(",; \t")):
            return {key: value for key, value in match.groupdict().items() if value is not None}
    delimiter = _delimiter(line)
    cells = [cell for cell in _cells(line, delimiter) if cell]
    words = " ".join(cells).split()
    kinds = "".join("0" if NUMBER.fullmatch(word) else "a" for word in words)
    for shape, keys in sorted(HEADERLESS_COLUMNS.items(), key=lambda item: -len(item[0])):
        before, after = map(len, shape.split("a"))
        name = words[before : len(words) - after]  # it may end in a number, as `zone 2` does
        fits = re.fullmatch("0" * before + "a.*" + "0" * after, kinds)
        four_numbers = (
            len(cells) > len(keys) and delimiter != " " and kinds.count("0") > len(keys) - 1
        )
        fits_cells = len(cells) in (1, len(keys)) or delimiter == " " or (after or before) == 3
        if fits and fits_cells and not four_numbers:
            values = [*words[:before], " ".join(name), *words[len(words) - after :]]
            return dict(zip(keys, values, strict=True))
    raise InputError(
        f"{where}: cannot read {line!r}. Write `name,r,g,b`, `name:r,g,b::`, `id name r g b`, "
        "`id name` or a name alone"
    )


def _entry(row: Row, position: int, where: str) -> Entry:
    def integer(key: str, limit: int) -> int:
        text = row.get(key, "")
        if not NUMBER.fullmatch(text) or (value := int(re.split("[.,]", text)[0])) > limit:
            raise InputError(f"{where}: {key} must be a whole number up to {limit}, got {text!r}")
        return value

    if re.fullmatch("(#[0-9a-fA-F]{6})?", row.get("name", "")):
        raise InputError(f"{where}: the class has no name")
    if "colour" in row and "r" not in row:
        row = row | dict(zip("rgb", _channels(row["colour"], where), strict=True))
    coloured = row.keys() & {"r", "g", "b"}
    colour = (integer("r", 255), integer("g", 255), integer("b", 255)) if coloured else None
    name = " ".join(row["name"].split())
    return Entry(integer("id", 65535) if "id" in row else position, name, colour)


def _channels(text: str, where: str) -> list[str]:
    if match := re.fullmatch(r"(?:#|0x)?([0-9a-fA-F]{6})", text):
        return list(map(str, bytes.fromhex(match[1])))
    if match := re.fullmatch(r"(?:rgb)?[(\[]?(\d+)[ ,;]+(\d+)[ ,;]+(\d+)[)\]]?", text):
        return list(match.groups())
    raise InputError(f"{where}: a colour must be like #4682B4 or 70 130 180, got {text!r}")
