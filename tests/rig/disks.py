"""Searching the servers' data folders."""

from contextlib import suppress

# Redis compresses long strings in its files, where a search would then find nothing.
PLAIN_FILES = "rdbcompression no"


def files_with(text, *folders):
    found = []
    for path in (path for folder in folders for path in folder.rglob("*")):
        with suppress(FileNotFoundError, IsADirectoryError):
            found += [path] if text.encode() in path.read_bytes() else []
    return found
