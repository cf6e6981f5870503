"""Compares paths however they are written: either slash, any case, relative or absolute."""

import posixpath
from fnmatch import fnmatchcase
from functools import lru_cache


def basename(path: str) -> str:
    return path.replace("\\", "/").rstrip("/").rpartition("/")[2]


def plain(path: str, folder: str = "") -> str:
    """The path as seen from outside `folder`, in one spelling."""
    joined = posixpath.join(folder.replace("\\", "/"), path.replace("\\", "/"))
    return posixpath.normpath(joined).lower()


def parts(path: str) -> list[str]:
    return [part for part in path.split("/") if part not in ("", ".", "..", "~", "**")]


def may_cover(patterns: tuple[str, ...], text: str) -> bool:
    """A quick test of a text in lower case. If it fails, the patterns cover no path in it."""
    return any(piece in text for piece, _ in _needed_pieces(patterns))


def any_covers(patterns: tuple[str, ...], path: str) -> bool:
    # Most paths are ruled out at once, as they lack a piece of text that the pattern needs.
    candidates = [pattern for piece, pattern in _needed_pieces(patterns) if piece in path]
    return any(covers(pattern, path) for pattern in candidates)


def covers(pattern: str, path: str) -> bool:
    """Whether the path is, or lies in, what the pattern names. Both are `plain`."""
    folder, stars, rest = pattern.partition("/**/")
    if stars:
        return covers(folder, path) and covers(rest, path)
    wanted, found = parts(pattern), parts(path)
    starts = range(len(found) - len(wanted) + 1) if wanted else range(0)
    # The working folder is not known, so a relative pattern may start anywhere below it.
    if path[0] == "/" and pattern[0] != "~":
        starts = starts[:1] if pattern[0] == "/" else starts[_above_project(found, wanted) :]
    return _ends_as_relative(pattern, path) or any(
        all(map(_same_part, found[start : start + len(wanted)], wanted)) for start in starts
    )


def holds(folder: str, pattern: str) -> bool:
    """Whether what the pattern names lies in the folder, as `data/raw` does in `/srv/data`."""
    outer, inner = parts(folder.removesuffix("/*")), parts(pattern)
    return any(outer[-length:] == inner[:length] for length in range(1, len(inner)))


@lru_cache(maxsize=256)
def _needed_pieces(patterns: tuple[str, ...]) -> list[tuple[str, str]]:
    names = (pattern.rstrip("*/.").rpartition("/")[2] for pattern in patterns)
    return [(name.rpartition("*")[2], p) for name, p in zip(names, patterns, strict=True)]


def _above_project(found: list[str], wanted: list[str]) -> int:
    """How many of an absolute path's first parts are too high up to be inside a project."""
    if len(wanted) > 1 or not found:
        return 0
    return {"home": 3, "users": 3, "tmp": 2}.get(found[0], 1)


def _ends_as_relative(pattern: str, path: str) -> bool:
    """`/repo/src/gen` covers `src/gen/a.py`. One part alone would match too much."""
    if path[0] == "/" or not (pattern[0] == "/" or pattern[1:3] == ":/"):
        return False
    wanted, found = parts(pattern), parts(path)
    return any(wanted[-length:] == found[:length] for length in range(2, len(wanted)))


def _same_part(part: str, pattern: str) -> bool:
    return fnmatchcase(part, pattern) if "*" in pattern else part == pattern
