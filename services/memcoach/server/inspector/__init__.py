"""The inspector: the files beside this one, put together as a single HTML document.

Its content security policy lets only its own script and style run, so a session's text cannot.
"""

import posixpath
import re
from base64 import b64encode
from collections.abc import Sequence
from functools import cache
from hashlib import sha256
from importlib import resources
from pathlib import Path
from string import Template

import msgspec

from memcoach.wire import causes

__all__ = ["is_saved_page", "live_page", "saved_page", "style"]

_IMPORT = re.compile(r'^import \{[^}]*\} from "([\w./]+\.js)";\n', re.M)
_EXPORT = re.compile(r"^export ((?:async )?\w+ (\w+))", re.M)
_STYLES = ("base", "frame", "controls", "table", "fleet", "lists", "lift", "session")


@cache
def live_page() -> str:
    """The page that a gateway serves. It holds no data, and asks the gateway's API for all."""
    return _page(connect="'self'", saved=None)


def saved_page(sessions: Sequence[object]) -> str:
    """The same page with these session documents inside it. It makes no request."""
    return _page(connect="'none'", saved=list(sessions))


def is_saved_page(file: Path) -> bool:
    """Whether `saved_page` wrote it, in this release or an earlier one."""
    with file.open("rb") as opened:
        head = opened.read(2048)
    return b"connect-src 'none'" in head and b"<title>memcoach</title>" in head


def style() -> str:
    return "".join(_read(f"styles/{name}.css") for name in _STYLES)


def _page(*, connect: str, saved: list[object] | None) -> str:
    script = _bundle("scripts/main.js", set())
    policy = (
        f"default-src 'none'; script-src {_hash(script)}; style-src {_hash(style())}; "
        f"connect-src {connect}; img-src data:; base-uri 'none'; form-action 'none'; "
        "require-trusted-types-for 'script'; trusted-types 'none'"
    )
    data = {"saved": _embedded(saved), "causes": _embedded(causes.WORDS)}
    return Template(_read("page.html")).substitute(
        data, policy=policy, style=style(), script=script
    )


def _embedded(value: object) -> str:
    # Only "<" can end a script element early, and JSON has another way to write it.
    return msgspec.json.encode(value).decode().replace("<", r"\u003c")


def _bundle(name: str, included: set[str]) -> str:
    """Joins a module and its imports into one script. No two may export the same name."""
    if name in included:
        return ""
    included.add(name)
    source = _read(name)
    others = (posixpath.normpath(f"{name}/../{other}") for other in _IMPORT.findall(source))
    imported = "".join(_bundle(other, included) for other in others)
    exports = ", ".join(export[2] for export in _EXPORT.finditer(source))
    body = _EXPORT.sub(r"\1", _IMPORT.sub("", source))
    return f"{imported}const {{{exports}}} = (() => {{\n{body}return {{{exports}}};\n}})();\n"


def _read(name: str) -> str:
    return resources.files(__name__).joinpath(name).read_text(encoding="utf-8")


def _hash(text: str) -> str:
    return f"'sha256-{b64encode(sha256(text.encode()).digest()).decode()}'"
