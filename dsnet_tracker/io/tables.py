"""Parsing small delimited text tables, in the dialects that editors and spreadsheets write."""

import csv
import itertools
import math
import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from dsnet_tracker.core.errors import InputError

MAX_RECORD_LENGTH = 100_000
_DELIMITERS = ";\t|,"
_MAX_PREAMBLE_RECORDS = 20
_COLUMN_SYNONYMS = {
    "x": ("left", "xmin", "x1", "bbleft"),
    "y": ("top", "ymin", "y1", "bbtop"),
    "w": ("width", "bbwidth"),
    "h": ("height", "bbheight"),
    "image": ("file", "filename"),
}
_CANONICAL_NAMES = {word: name for name, words in _COLUMN_SYNONYMS.items() for word in words}
_OTHER_BOX_FORMAT_COLUMNS = {"x2", "xmax", "right", "cx", "xc", "xcenter", "centerx"}
_MISSING_VALUES = {"", "nan", "na", "n/a", "#n/a", "null", "none"}
_COMMENT = re.compile(r"\s*#(?!N/A|[A-Z/0]+[!?])")  # Spreadsheet errors are values.
_SUMMARY_ROW = re.compile(
    r'[\s,;|"]*((grand |sub)?totals?|sum|average|mean|count):?"? *([,;|\t ]|$)', re.IGNORECASE
)
_DECIMAL, _THOUSANDS = re.compile(r"[-+]?\d*[.,][-+\deE]*"), re.compile(r"[-+]?[1-9][.,]\d{3}")
_QUOTED_FIELD = re.compile(r'(?<![^,;|\t\n ])"[^"]*(?:""[^"]*)*"(?= *(?:[,;|\t\n]|$))')


class _Header(NamedTuple):
    names: list[str]
    """Normalized and canonical."""
    delimiter: str


class _DecimalMarks:
    """Detects numbers such as 1,200 whose mark no other number in the file shows to be decimal."""

    def __init__(self) -> None:
        self._unconfirmed_marks = [".", ","]
        self._errors: dict[str, str] = {}

    def add_row(self, fields: list[str], location: str) -> None:
        text = "".join(fields)
        for mark in [mark for mark in self._unconfirmed_marks if mark in text]:
            numbers = [field for field in fields if mark in field and _DECIMAL.fullmatch(field)]
            if not all(map(_THOUSANDS.fullmatch, numbers)):
                self._unconfirmed_marks.remove(mark)
            elif numbers:
                self._errors.setdefault(mark, f"{location}: {numbers[0]!r} is ambiguous")

    def check_unambiguous(self) -> None:
        for mark in self._unconfirmed_marks:
            if mark in self._errors:
                hint = "remove a thousands separator, or append a 0 to decimals"
                raise InputError(f"{self._errors[mark]}: {hint}")


def read_rows(
    path: Path, columns: tuple[str, ...], optional_columns: tuple[str, ...] = ()
) -> Iterator[tuple[str, list[str]]]:
    """Yield each data row's location ("FILE line N") and its fields.

    Titles above the data, comments, blank rows and labelled totals rows are skipped. A header, if
    there is one, may put the columns in any order and add others.

    Args:
        path: A UTF-8 text file, delimited by commas, semicolons, tabs, bars or spaces.
        columns: The required columns, in the order of the fields that are yielded.
        optional_columns: Columns that may follow them. Under a header all are yielded, empty where
            absent. Without a header, as many are yielded as the first row has.

    Raises:
        InputError: The file is unreadable, a row has another number of fields, or, after the last
            row, a number may have a thousands separator.
    """
    all_columns = columns + optional_columns
    field_counts = range(len(columns), len(all_columns) + 1)
    indices: list[int | None] | None = None
    delimiters, has_data, decimal_marks = _DELIMITERS, False, _DecimalMarks()
    for location, record in _read_records(path):
        if record[0] not in "0123456789":
            if header := _parse_header(record, columns, location):
                names, delimiters = header.names, header.delimiter + _DELIMITERS
                indices = [_find_column(names, name) for name in all_columns]
                field_counts = range(len(names), len(names) + 1)
                continue
            if _COMMENT.match(record) or (has_data and _is_summary_row(record)):
                continue
        if not has_data and _is_title(record):
            if indices is None:
                _reject_incomplete_header(record, columns, location)
            continue
        splits = (fields for _, fields in _split_record(record, delimiters))
        fields = next((fields for fields in splits if len(fields) in field_counts), None)
        if fields is None:
            expected = ", ".join(all_columns[: field_counts[0]] if indices is None else names)
            raise InputError(f"{location}: expected {expected} but found {record[:60]!r}")
        has_data, field_counts = True, range(len(fields), len(fields) + 1)
        if indices is not None:
            fields = ["" if index is None else fields[index] for index in indices]
        decimal_marks.add_row(fields, location)
        yield location, fields
    decimal_marks.check_unambiguous()


def has_header(path: Path, columns: tuple[str, ...]) -> bool:
    """Return whether the table starts, after any title, with a header that has all `columns`."""
    records = itertools.islice(_read_records(path), _MAX_PREAMBLE_RECORDS)
    return any(
        not record[0].isdigit() and _parse_header(record, columns, location)
        for location, record in records
    )


def parse_number(field: str, location: str) -> float:
    """Parse a finite number with a decimal point or comma. A missing value gives NaN."""
    if field.lower() in _MISSING_VALUES:
        return math.nan
    try:
        value = float(field.replace(",", ".").replace("\N{MINUS SIGN}", "-"))
    except ValueError:
        value = math.inf
    if math.isinf(value):
        raise InputError(f"{location}: {field[:30]!r} is not a finite number")
    return value


def _read_records(path: Path) -> Iterator[tuple[str, str]]:
    """Yield the location and text of each non-blank record. A quoted field may span lines."""
    try:
        text = path.read_text(encoding="utf-8-sig")
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from None
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8 text; save it as UTF-8") from None
    # Reading has translated every carriage return, so that character can mark quoted line breaks.
    if '"' in text:
        text = _QUOTED_FIELD.sub(lambda match: match[0].replace("\n", "\r"), text)
    line_number = 1
    for record in text.split("\n"):
        if len(record) > MAX_RECORD_LENGTH:
            raise InputError(f"{path} line {line_number}: over {MAX_RECORD_LENGTH} characters")
        if record.strip(' \t,;|"\x1a\N{NO-BREAK SPACE}'):
            yield f"{path} line {line_number}", record.replace("\r", " ")
        line_number += 1 + record.count("\r")


def _split_record(record: str, delimiters: str) -> Iterator[tuple[str, list[str]]]:
    """Yield each plausible (delimiter, fields), most likely first. Other commas are decimal."""
    for delimiter in delimiters:
        if delimiter in record:
            # Before Python 3.11 the csv module raises on NUL.
            lines = [record.replace("\0", "\N{REPLACEMENT CHARACTER}")]
            row = next(csv.reader(lines, delimiter=delimiter, skipinitialspace=True))
            fields = [field.strip() for field in row]
            yield delimiter, fields
            while fields and not fields[-1]:
                fields = fields[:-1]
                yield delimiter, fields
    yield "", record.split()
    if '"' not in record:
        yield "", re.split(r"[\s,;]+", record.strip())


def _normalize_column_name(name: str) -> str:
    """Drop letter case, punctuation and a unit in brackets."""
    return re.sub(r"[(\[].*|[\W_]", "", name.lower())


def _find_column(names: list[str], name: str) -> int | None:
    name = _normalize_column_name(name)
    return names.index(name) if name in names else None


def _parse_header(record: str, columns: tuple[str, ...], location: str) -> _Header | None:
    required_names = [_normalize_column_name(name) for name in columns]
    for delimiter, fields in _split_record(record.lstrip("# "), _DELIMITERS):
        words = [_normalize_column_name(field) for field in fields]
        names = [_CANONICAL_NAMES.get(word, word) for word in words]
        unsupported = _OTHER_BOX_FORMAT_COLUMNS.intersection(words)
        if unsupported and len(words) >= 4 and not {"x", "w"} <= set(names):
            raise InputError(f"{location}: boxes must be x, y, w, h, with no '{min(unsupported)}'")
        if set(required_names) <= set(names):
            if duplicates := [name for name in required_names if names.count(name) > 1]:
                raise InputError(f"{location}: two columns give '{duplicates[0]}'")
            return _Header(names, delimiter)
    return None


def _reject_incomplete_header(record: str, columns: tuple[str, ...], location: str) -> None:
    """Raise `InputError` for a header that lacks a column. As a title it would be skipped."""
    delimiter, fields = next(_split_record(record, _DELIMITERS))
    names = [_CANONICAL_NAMES.get(word, word) for word in map(_normalize_column_name, fields)]
    missing = [name for name in columns if _find_column(names, name) is None]
    if missing and len(columns) - len(missing) >= max(2, 0 if delimiter else len(fields) / 2):
        raise InputError(
            f"{location}: the header lacks one of {', '.join(columns)}: '{missing[0]}'"
        )


def _is_summary_row(record: str) -> bool:
    """Return whether a record is a label such as "Total" with only numbers after it."""
    label = _SUMMARY_ROW.match(record)
    return label is not None and not re.search(r"[^\W\deE]", record[label.end() :])


def _is_title(record: str) -> bool:
    """Return whether a record above the data is prose: too few of its words are numbers."""
    words = [word for word in re.split(r'[\s,;|"]+', record) if word]
    value_count = sum(
        bool(re.fullmatch(r"[-+.\deE]+", word)) or word.lower() in _MISSING_VALUES for word in words
    )
    return value_count < min(3, len(words))
