"""Splits a file into the values that it holds: one JSON value, one a line, or a table's rows."""

import codecs
import csv
import gzip
import io
import json
import logging
import re
import zlib
from pathlib import Path
from typing import Any, NamedTuple

from memcoach.errors import ConfigError
from memcoach.wire.text import printable

_NOT_SPACE = re.compile(r"\S")
# The start of a number, a literal or an escape, as a writer that was stopped leaves it.
_UNFINISHED = re.compile(r"[-+.eE]*|t(?:ru?)?|f(?:a(?:ls?)?)?|n(?:ul?)?|\\?u[0-9a-fA-F]{0,4}")

_log = logging.getLogger("memcoach.trajectories")


class Document(NamedTuple):
    line: int
    value: Any


def warn(path: Path, text: str) -> None:
    _log.warning("%s", printable(f"{path}: {text}."))


def is_table(path: Path) -> bool:
    return path.name.lower().endswith((".csv", ".csv.gz"))


def read_documents(path: Path, most_bytes: int, *, growing: bool = False) -> list[Document]:
    """A `growing` file may end in a line that is still being written, which is left out."""
    text = _read_text(path, most_bytes).rstrip()
    if is_table(path):
        return _rows(path, text)
    found: list[Document] = []
    decoder, at, line, start = json.JSONDecoder(), 0, 1, 0
    try:
        while value_start := _NOT_SPACE.search(text, at):
            start = value_start.start()
            line += text.count("\n", at, start)
            value, at = decoder.raw_decode(text, start)
            found.append(Document(line, value))
            line += text.count("\n", start, at)
    except json.JSONDecodeError as error:
        cut = error.msg.startswith("Unterminated") or _UNFINISHED.fullmatch(text, error.pos)
        if not (growing and found and cut and text[start] in "{[" and error.lineno == line):
            reason = "the file ends in mid-value" if cut else error.msg.removesuffix(" at")
            # The parser only notices that a line broke off when it reads the next.
            if error.lineno != line and (found or text[start] == "{"):
                reason += f", in the value that starts on line {line}"
            where = f"line {error.lineno}, column {error.colno}"
            raise ConfigError(f"{path}: {where}: not valid JSON: {reason}.") from None
        warn(path, f"line {line} is cut off, so it is left out. The log may still be being written")
    except (RecursionError, ValueError):
        raise ConfigError(f"{path}: line {line}: a value is too deep or too long.") from None
    if not found:
        raise ConfigError(f"{path}: the file is empty.")
    return found


def _rows(path: Path, text: str) -> list[Document]:
    # One cell holds a whole conversation, which is far over the module's own limit.
    csv.field_size_limit(max(csv.field_size_limit(), len(text)))
    # A spreadsheet saves with the delimiter of its locale.
    delimiter = max(",;\t", key=text.lstrip().partition("\n")[0].count)
    table = csv.DictReader(io.StringIO(text.lstrip()), restkey="", delimiter=delimiter, strict=True)
    try:
        rows = [Document(table.line_num, row) for row in table]
    except csv.Error as error:
        raise ConfigError(f"{path}: line {table.line_num + 1}: not valid CSV: {error}.") from None
    if not rows:
        raise ConfigError(f"{path}: the table has no rows.")
    return rows


def _read_text(path: Path, most_bytes: int) -> str:
    if path.suffix.lower() == ".parquet":
        raise ConfigError(f"{path}: Parquet is not read. Export as JSON Lines, JSON or CSV.")
    # An incremental decoder keeps back a last character that is only half written.
    decoder = io.IncrementalNewlineDecoder(codecs.getincrementaldecoder("utf-8-sig")(), True)
    try:
        with gzip.open(path) if path.suffix.lower() == ".gz" else path.open("rb") as file:
            # A packed file's size is only known once it is unpacked.
            content = b"" if path.stat().st_size > most_bytes else file.read(most_bytes + 1)
        if max(path.stat().st_size, len(content)) > most_bytes:
            raise ConfigError(f"{path}: the file is over {most_bytes // 2**20} MB. Split it.")
        return decoder.decode(content)
    except (gzip.BadGzipFile, EOFError, zlib.error):
        raise ConfigError(f"{path}: not a whole gzip file.") from None
    except OSError as error:
        raise ConfigError(f"{path}: {error.strerror}.") from None
    except UnicodeDecodeError as error:
        raise ConfigError(f"{path}: byte {error.start} is not UTF-8. Save it as UTF-8.") from None
