"""CSV tables, from and for spreadsheets."""

import csv
import io
import re
import unicodedata
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from ostrich.errors import SettingsError

MAX_BYTES = 20_000_000
_ODD_SPACE, _UNSEEN = re.compile(r"[^\S\r\n]"), re.compile("[\u00ad\u200b\u2060\ufeff]")
_NUMBER = re.compile(r"[-+]?\d*[.,]?\d+([eE][-+]?\d+)?")


def read_table(
    path: Path, required: Sequence[str], known: Sequence[str] = ()
) -> dict[int, dict[str, str]]:
    """The rows under the header, by their line. The header is the first row that has `required`.

    Columns in `required` and `known` may be in any letter case, and have a space for `_`. Empty
    rows are passed over.
    """
    try:
        if path.stat().st_size > MAX_BYTES:
            raise SettingsError(f"{path}: it is over {MAX_BYTES // 10**6} MB. Split it.")
        lines = list(io.StringIO(path.read_text("utf-8-sig")))
        for delimiter in ",;\t":
            reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
            for cells in reader:
                if {cell.strip().lower() for cell in cells} >= set(required):
                    header = _header(path, cells, (*required, *known))
                    rows, done = {}, reader.line_num
                    for row in reader:
                        _refuse_open_quote(path, lines[done : reader.line_num], done + 1, delimiter)
                        if any(map(str.strip, row)):
                            rows[done + 1] = _row(path, done + 1, header, row, (*required, *known))
                        done = reader.line_num
                    return rows
    except (OSError, UnicodeError, csv.Error) as error:
        raise SettingsError(
            f"{path}: {error}. Save it from your spreadsheet as 'CSV UTF-8'."
        ) from error
    raise SettingsError(
        f"{path}: no row names the columns {', '.join(required)}. Add such a header, and save the "
        "file as 'CSV UTF-8' with commas or semicolons."
    )


def _refuse_open_quote(path: Path, lines: list[str], line: int, delimiter: str) -> None:
    """A row may span lines, as a cell with a note does. A stray quote must not swallow rows."""
    if len(lines) == 1:
        return
    try:
        [cells] = csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=True)
        later = [text for cell in cells for text in cell.splitlines()[1:]]
        if all(text.count(delimiter) < len(cells) - 1 for text in later):
            return
    except csv.Error:
        pass
    raise SettingsError(
        f'{path}, line {line}: a quote (") opens a cell here that runs on over the next rows. '
        "Remove it, or close it on that line."
    )


def _plain(text: str) -> str:
    """Text that looks the same is the same, whichever program it was pasted from."""
    return _ODD_SPACE.sub(" ", _UNSEEN.sub("", unicodedata.normalize("NFC", text))).strip()


def _header(path: Path, cells: list[str], known: Sequence[str]) -> list[str]:
    keys = ((re.sub("[ -]", "_", name.lower()), name) for name in map(_plain, cells))
    header = [key if key in known else name for key, name in keys]
    if twice := [name for name in header if name and header.count(name) > 1]:
        raise SettingsError(f"{path}: the column {twice[0]!r} stands twice. Rename or remove one.")
    return header


def _row(
    path: Path, line: int, header: list[str], cells: list[str], known: Sequence[str]
) -> dict[str, str]:
    """The known columns name files, so they stay to the letter."""
    if "\0" in "".join(cells):
        raise csv.Error(f"line {line} is no text")
    if any(map(str.strip, cells[len(header) :])):
        raise SettingsError(
            f"{path}, line {line}: it has more cells than the header. Put quotes around cells that "
            "hold the separator, such as a decimal comma."
        )
    padded = cells + [""] * len(header)
    return {
        name: cell.strip() if name in known and name != "group" else _plain(cell)
        for name, cell in zip(header, padded, strict=False)
        if name
    }


def csv_text(rows: Iterable[Iterable[Any]]) -> str:
    text = io.StringIO()
    csv.writer(text).writerows(map(_cell, row) for row in rows)
    return text.getvalue()


def _cell(value: Any) -> Any:
    """Text that a spreadsheet would run as a formula gets an apostrophe in front."""
    if isinstance(value, float):
        return f"{value:.7g}"
    risky = isinstance(value, str) and value.lstrip().startswith(("=", "+", "-", "@"))
    return f"'{value}" if risky and not _NUMBER.fullmatch(value) else value
