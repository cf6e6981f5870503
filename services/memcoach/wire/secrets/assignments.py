"""Finds values that are given to a secret's name."""

import re
import string
from collections.abc import Iterator
from typing import NamedTuple

from memcoach.wire.secrets.links import ELEMENTS, Link, link_at
from memcoach.wire.secrets.names import NAME_CHARS, is_pin, is_variable, odds_of, stems_in
from memcoach.wire.secrets.values import (
    JUDGED_CHARS,
    Odds,
    is_ordinary_word,
    is_secret,
    looks_made_up,
)
from memcoach.wire.secrets.view import Span, View, compiled

_NAME_CHARACTERS = string.ascii_letters + string.digits + "_.-"
_SCHEME = r"(?:(?i:bearer|basic|token|bot|oauth|(?:shared|api-?)?key|negotiate|ntlm|ssws)[ ]++)?"
_QUOTED = rf"""(?x)
    (?: (?:Secret\w{{0,9}}|Some|String::from|\[\]byte|new[ ]String|Field) \( (?:default=)? )?
    (?: [bruN@] | "" | '' )? (?P<quote>["'`])
    # In `input("Password: ")`, the quote after the name closes a string.
    (?![\s),;\]}}]) {_SCHEME}
    (?P<value> (?:(?!(?P=quote)(?!\w))[^\r\n])*+ (?=(?P=quote)) | [^\s"'`]++ )
"""
_BARE = rf"""(?x) {_SCHEME} (?P<value> (?:
      [^\s"'`&;,<\]\\\x00-\x1f\u3000-\u303f\uff01-\uff20]++ | \](?!\() | <(?![/\s]) | \\(?=\S)
    # These may be part of a password, so they end it only before a space or another name.
    | [&;,] (?! [\s&"'] | $ | amp; | (?:\w{{1,20}}[ ])?[\w.\[\]-]{{1,40}}[=:] )
)++ )"""
_CALL = r"[A-Za-z_][\w.:]*+(?:->\w+)?(?:!?[(\[][\w.(\[*$&-]*+(?:[)\],=:].*)?|\)[.\[].*)"
_ATTRIBUTE = r"[A-Za-z_]\w{0,30}(?:\??\.[a-z_][A-Za-z_]*+\d?|\.[A-Z][A-Za-z_]++)++"
# Such as `pw1`, `s3_client` and `OAuth2TokenType`.
_NAME_WITH_DIGIT = r"[a-z]+\d?(?:_[a-z]+)+_?\d?|[a-z]{1,4}\d|[A-Za-z]+\d+(?:[A-Z][a-z]{2,}){2,}"
_CAMEL_CASE = r"[A-Za-z][a-z]+(?:[A-Z][a-z]+)+"
_LINE_END = r"""[ \t]*+(?:[\r\n"'#]|$)"""
_ELEMENT_TEXT = r"(?:[^<>\]\s]++|\](?!\]>)| (?=[^<\s]))*+(?=\s*+(?:\]\]>)?</)"
_YAML_BLOCK = r"[|>][+-]?\r?\n([ \t]++)(?P<value>(?P<first>[^\r\n]++)(?:\r?\n\1[^\r\n]++)*+)"
_NEXT_LINE = r"""\s{1,80}+(?P<value>[^\s"'(:=]{1,200}+=*)(?=[\r\n"]|$)"""
_NEXT_ITEM = r"""[\s,]{0,80}+(?:- ++|(?=["'\d])(?!["']{3}))"""
_VALUE_BEFORE_NAME = r"""[{-]\s*"?value"?: ?["']?([^\s"']+)["']?,?\s*"?(?:name|key)"?: ?["']?\Z"""
_COOKIE = r""" ?(?P<name>[\w.%$-]{1,80})=(?P<value>[^\s;"']*+);?"""
_COOKIE_ATTRIBUTES = ("path", "domain", "expires", "max-age", "samesite")


def find(view: View) -> Iterator[Span]:
    text = view.text
    for stem in stems_in(view):
        done = 0
        for match in compiled(stem + r"[a-z0-9_-]*+").finditer(view.lowered):
            start, end = match.span()
            if start < done or end - start > NAME_CHARS:
                continue
            lead_start = max(start - NAME_CHARS, 0)
            lead = text[lead_start:start].rstrip(_NAME_CHARACTERS)
            name = text[lead_start + len(lead) : end]
            # `PASS:` starts a test's result.
            if not (odds := odds_of(name)) or (name == "PASS" and text.startswith(":", end)):
                continue
            if (value := compiled(_VALUE_BEFORE_NAME).search(lead)) and is_secret(value[1], odds):
                yield lead_start + value.start(1), lead_start + value.end(1)
            elif found := link_at(text, end, lead, name):
                link, at = found
                # In a query string, even `key` and `sig` grant access.
                odds = max(odds, Odds.LIKELY) if lead.endswith(("?", "&")) else odds
                odds = min(odds, link.at_most)
                for span in _Assignment(text, lead, name, link, text[end:at], odds).secrets(at):
                    done = span[1]
                    yield span


def cookie_values(text: str, at: int) -> Iterator[Span]:
    """The values in `id=1; theme=dark`, less the short and plain ones."""
    while cookie := compiled(_COOKIE).match(text, at):
        name, value, at = cookie["name"], cookie["value"], cookie.end()
        if name.lower().endswith(("cookie", "cookies")) and "=" in value:
            return  # `find` comes to this name too, and reads on from it.
        odds = Odds.CERTAIN if len(value) >= 12 or odds_of(name) else Odds.LIKELY
        if name.lower() not in _COOKIE_ATTRIBUTES and is_secret(value, odds):
            yield cookie.span("value")


class _Assignment(NamedTuple):
    """A secret's name in a text. `lead` comes before the name, and `sign` before the value."""

    text: str
    lead: str
    name: str
    link: Link
    sign: str
    odds: Odds

    def secrets(self, at: int) -> Iterator[Span]:
        text = self.text
        inside_quotes = at + text.startswith(('"', "'"), at)
        if self.name.lower().endswith(("cookie", "cookies")) and compiled(_COOKIE).match(
            text, inside_quotes, at + JUDGED_CHARS
        ):
            yield from cookie_values(text, inside_quotes)
        elif self.link in ELEMENTS:
            element = compiled(_ELEMENT_TEXT).match(text, at)
            if element and self._is_secret(element[0]):
                yield element.span()
        elif block := compiled(_YAML_BLOCK).match(text, at, at + JUDGED_CHARS):
            if self._is_secret(block["first"]):
                yield (block.re.match(text, at) or block).span("value")
        elif text.startswith(("[", "("), at):
            yield from self._items(at + 1)
        elif text.startswith(("\r", "\n"), at):
            line = compiled(_NEXT_LINE).match(text, at)
            if line and self.odds is Odds.CERTAIN and is_secret(line["value"], Odds.LIKELY):
                yield line.span("value")
            elif self.link.may_be_code:
                yield from self._items(at)
        else:
            yield from self._value(at)

    def _value(self, at: int) -> Iterator[Span]:
        # Only a secret is read to its end, so that no text is read again and again.
        limit = at + JUDGED_CHARS
        if quoted := compiled(_QUOTED).match(self.text, at, limit):
            value = quoted["value"]
            # As in `PASSWORD_SETTING = "DB_PASSWORD"` and `["password", "new_password"]`.
            is_name = value.isupper() or self.odds is not Odds.CERTAIN
            if self._is_secret(value) and not (is_name and is_variable(value)):
                yield _to_its_end(quoted)
        elif (bare := compiled(_BARE).match(self.text, at, limit)) and self._is_bare_secret(bare):
            bare = bare.re.match(self.text, at) or bare
            yield bare.start("value"), bare.start("value") + len(_without_closers(bare["value"]))

    def _items(self, at: int) -> Iterator[Span]:
        """The items of a list, up to the first that is no secret."""
        text, odds = self.text, self.odds
        starts_with_user = self.name.lower().endswith("auth") and text[at - 1] in "[("
        while gap := compiled(_NEXT_ITEM).match(text, at):
            place = text, gap.end(), gap.end() + JUDGED_CHARS
            quoted = compiled(_QUOTED).match(*place)
            item = quoted or compiled(r"""(?P<value>[^\s,"\])]++)""").match(*place)
            if not item:
                return
            value, at = item["value"], item.end() + bool(quoted)
            is_field_name = ":" in text[at - 1 : at + 1]
            if starts_with_user:
                starts_with_user, odds = False, Odds.CERTAIN
            elif is_field_name or is_variable(value) or is_ordinary_word(value):
                return
            elif is_secret(value, odds):
                start, end = _to_its_end(item)
                at += end - item.end()
                yield start, end
            else:
                return

    def _is_secret(self, value: str) -> bool:
        return is_secret(value, self.odds) or is_pin(self.name, value)

    def _is_bare_secret(self, bare: re.Match[str]) -> bool:
        """Without quotes a value may be code, and only its place in the line can tell."""
        value = _without_closers(bare["value"])
        end = bare.start("value") + len(value)
        if not self._is_secret(value):
            return False
        if value.isdigit():
            return len(value) >= 3
        is_argument = self.text.startswith((",", ")"), end)
        is_setting = self.sign == "=" and not is_argument and not self._is_attribute()
        if is_setting and self.name.isupper() and not value.endswith((")", "]", "(", "[")):
            return True  # An environment variable.
        if is_variable(value) or compiled(f"{_CALL}|{_ATTRIBUTE}").fullmatch(value):
            return False
        if looks_made_up(value):
            return not compiled(_NAME_WITH_DIGIT).fullmatch(value) or (
                not is_argument and (is_setting or not self.link.may_be_code or ":" in self.sign)
            )
        if is_ordinary_word(value) or not compiled(r"[^\W_]{2}[\w-]{2,}+\W?").fullmatch(value):
            return False
        if self.name.startswith("-"):
            return not value.isupper()  # A help text writes `--password VALUE`.
        has_scheme = bare.start("value") > bare.start()
        return is_setting or has_scheme or not self.link.may_be_code or self._is_in_file(value, end)

    def _is_in_file(self, word: str, end: int) -> bool:
        """Whether a word is a setting in YAML or an INI file, and no variable or type in code."""
        is_statement = "=" in self.sign and (self.lead.endswith((" ", "\t")) or "_" in word)
        return not (
            is_statement or self._is_attribute() or compiled(_CAMEL_CASE).fullmatch(word)
        ) and bool(compiled(_LINE_END).match(self.text, end))

    def _is_attribute(self) -> bool:
        return self.name.startswith(("self.", "this."))


def _to_its_end(match: re.Match[str]) -> Span:
    """The place of a value that may go on past the part of it that was judged."""
    start, end = match.span("value")
    rest = compiled(r"""[^\s"'`]++""").match(match.string, end) if end == match.endpos else None
    return start, rest.end() if rest else end


def _without_closers(value: str) -> str:
    """Leaves out the full stop or the brackets that belong to the text around a value."""
    kept = value.rstrip(".:)]}>")
    unclosed = sum(map(kept.count, "([{<")) - sum(map(kept.count, ")]}>"))
    return value[: len(kept) + max(unclosed, 0)]
