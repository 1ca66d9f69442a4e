"""A row for each flight, as CSV."""

import csv
import io
import re
from collections.abc import Iterator, Sequence
from typing import Any

# What a spreadsheet would run, or what it or pandas would take for a number, a date or a blank.
_NOT_TEXT = re.compile(
    r"[^a-z/].*|n/?a|nan|null|none|true|false|inf(inity)?"
    r"|(jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\W*\d.*",
    re.IGNORECASE | re.DOTALL,
)


def _as_a_path(name: str) -> str:
    """The same file, but never anything other than text."""
    is_safe = name.startswith(("./", "../", "~/")) or not _NOT_TEXT.fullmatch(name)
    return name if is_safe else f"./{name}"


def _rows(summaries: Sequence[dict[str, Any]]) -> Iterator[dict[str, Any]]:
    for summary in summaries:
        values = {
            name: _as_a_path(value) if isinstance(value, str) and not value.isalpha() else value
            for name, value in summary.get("values", {}).items()
        }
        for number, flight in enumerate(summary["flights"]):
            row = {"policy": _as_a_path(summary["bundle"]), **values, "world": number, **flight}
            place = row.pop("collided_at") or [None] * 3
            row |= {f"collided_{axis}_m": at for axis, at in zip("xyz", place, strict=True)}
            row |= {f"{author}_flown_m": metres for author, metres in row.pop("flown_m").items()}
            # Where the logs went is no result, and would tell two tables of one run apart.
            row.pop("log", None)
            yield row


def as_csv(summaries: Sequence[dict[str, Any]]) -> bytes:
    rows, stream = list(_rows(summaries)), io.StringIO()
    writer = csv.DictWriter(stream, list(dict.fromkeys(name for row in rows for name in row)))
    writer.writeheader()
    writer.writerows(rows)
    # Without the mark at its start, Excel reads a file in the computer's own code page.
    return stream.getvalue().encode("utf-8-sig", "backslashreplace")
