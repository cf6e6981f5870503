"""Finds the links, paths and modules that the manual names, and that do not exist."""

import re
from collections import Counter
from itertools import pairwise
from urllib.parse import unquote, urlsplit

from markdown_it import MarkdownIt

MARKDOWN = MarkdownIt("commonmark").enable("table")
FOLDERS = (".ci", "docs", "infra", "k8s", "loadtest", "schemas", "services", "tests")
# The manual's words in backticks that look like paths of this repository, and are not.
NOT_OURS = {
    ".claude/settings.json",
    ".memcoach/",
    ".venv/bin/python",
    "adapter/",
    "agent/trajectory.json",
    "checkpoints/",
    "memcoach/hook.log",
    "results/load.json",
    "sierra-research/tau2-bench",
}
# The tests of this module name pages of a made-up project.
PLANTED = "tests/test_docs.py"
_PATH = re.compile(r"(?<![^\s=])(?!\.\./)[\w.-]+/[\w./-]*(?!\S)")


def dead_in_page(root, page):
    blocks = MARKDOWN.parse(page.read_text())
    tokens = [token for block in blocks for token in block.children or [block]]
    dead = [link for link in _links(tokens) if not _resolves(root, page, link)]
    for token in tokens:
        if token.type == "text":
            # Markdown leaves a reference that has no definition as plain text.
            dead += re.findall(r"\](\[[^\]]*\])", token.content)
        elif token.type in ("code_inline", "code_block", "fence"):
            dead += _dead_paths(root, token) + _dead_modules(root, token.content)
    return dead


def dead_in_source(root):
    files = [root / "Makefile", root / "pyproject.toml"]
    files += [file for folder in FOLDERS if folder != "docs" for file in (root / folder).rglob("*")]
    return [
        f"{file.relative_to(root)}: {link}"
        for file in files
        if file.is_file() and file.suffix != ".pyc" and file != root / PLANTED
        for link in re.findall(
            r"\bdocs/[\w/-]+\.(?:md|png)(?:#[\w-]+)?", file.read_text(errors="replace")
        )
        if not _resolves(root, root / "README.md", link)
    ]


def _links(tokens):
    for token in tokens:
        if token.type in ("link_open", "image"):
            yield token.attrs.get("href", token.attrs.get("src"))
        elif token.type in ("html_inline", "html_block"):
            yield from re.findall(r'(?:href|src)="(.*?)"', token.content)


def _resolves(root, page, link):
    url = urlsplit(link)
    if url.scheme:
        return True
    folder = root if url.path.startswith("/") else page.parent
    target = folder / unquote(url.path).lstrip("/") if url.path else page
    if not (target.exists() and target.resolve().is_relative_to(root.resolve())):
        return False
    return not url.fragment or (
        target.suffix == ".md" and unquote(url.fragment) in _anchors(target)
    )


def _anchors(page):
    """As GitHub makes them: a repeated heading gets a number."""
    seen = Counter()
    for opening, heading in pairwise(MARKDOWN.parse(page.read_text())):
        if opening.type == "heading_open":
            text = "".join(part.content for part in heading.children)
            slug = re.sub(r"[^\w -]", "", text.lower()).replace(" ", "-")
            yield f"{slug}-{seen[slug]}" if seen[slug] else slug
            seen[slug] += 1


def _dead_paths(root, token):
    """A path may start at the repository or at the package."""
    paths = _PATH.findall(token.content)
    if token.type != "code_inline":
        # Examples are full of the reader's own files.
        paths = [path for path in paths if path.partition("/")[0] in FOLDERS]
    return [
        path
        for path in paths
        if path not in NOT_OURS
        and not any((base / path).exists() for base in (root, root / "services/memcoach"))
    ]


def _dead_modules(root, code):
    return [
        module
        for module in re.findall(r"python[\d.]*\s+-m\s+([\w.]+)", code)
        if not any(
            (base / (module.replace(".", "/") + ending)).is_file()
            for base in (root, root / "services")
            for ending in (".py", "/__main__.py")
        )
    ]
