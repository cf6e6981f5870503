"""The ways in which code, configuration, flags and markup link a name to its value."""

from typing import NamedTuple

from memcoach.wire.secrets.values import Odds
from memcoach.wire.secrets.view import compiled


class Link(NamedTuple):
    """`after` follows the name and ends where the value starts."""

    after: str
    # A pattern for the end of the text before the name, and one for the start of the name.
    before: str = ""
    name: str = ""
    # Where other things than a secret's value can stand too, the name counts for no more than this.
    at_most: Odds = Odds.CERTAIN
    # Whether a value without quotes may be a variable or a type.
    may_be_code: bool = False


_TYPE = r"&?(?:'static )?[A-Za-z_.]{1,40}+(?:[\[<][^\n]{0,80}?[\]>])?\??(?: ?\| ?\w{1,20}){0,3}"
_ATTRIBUTES = r"""(?: (?!value)[\w:]{1,20}=["'][^"'<>]{0,200}["']){0,3}"""
_SPACE = r"\s{0,80}+"
_LABEL = r"""(?i:name|key|type|id|variable)["']?[ :=]{1,3}["']?"""
_ALONE = r"""[ \t]++(?=[^\s=:]\S{0,200}+[ \t]*+(?:[\r\n]|$))"""
_LINE_START = r"""(?:^|[\r\n"])[ \t]*"""

# <password>…</password>, and <key>Password</key><string>…</string>
ELEMENTS = (
    Link(rf"{_ATTRIBUTES}>{_SPACE}(?:<!\[CDATA\[)?", before=r"<(?:\w+:)?"),
    Link(rf'"{_ATTRIBUTES}>{_SPACE}(?:<value>)?', before=_LABEL),
    Link(rf"</(?:name|key)>{_SPACE}<(?:value|string)>"),
)
# The first link that fits is the one.
_LINKS = (
    *ELEMENTS,
    # name: DB_PASSWORD, value: …
    Link(
        rf"""["']?{_ATTRIBUTES}(?: \{{)?[,\s]{{1,80}}+"""
        r"""["']?(?i:(?:parameter)?value|default)["']? ?[:=] *+""",
        before=_LABEL,
    ),
    # password: str = …
    Link(
        rf"""(?:\??: *+{_TYPE}| string| As String|\[\d*\])(?: ++= *+|=(?=[ "']) *+)""",
        may_be_code=True,
    ),
    # A comparison: password == "…"
    Link(r"""["'\]]{0,2} *+[=!]==? *+(?=["'])"""),
    # password=…, "password": …, ${PASSWORD:-…} and **Password:** …
    Link(
        r"""["'`\]*]{0,3}+[ \t]*+(?::=|=>|\?=|<-|:-(?=\S)|=(?!=)|:(?!:)|\uff1a|%3[Dd])"""
        r"(?:\*\*(?= ))?[ \t]*+",
        may_be_code=True,
    ),
    # setPassword("…") and .password("…")
    Link(r"""\((?=["'])""", name=r"(?i)(?:.*\.)?(?:set|with)|.*\.(?:password|api_?key)$"),
    # --password …, also in a list of arguments
    Link(rf"""(?:[ \t]++|["'],{_SPACE}(?=["'])|\r?\n {{0,40}}+- )(?!["']?-)""", name="-"),
    Link(r", ?(?!-)", name="-", at_most=Odds.LIKELY),
    # getenv("PASSWORD", "…"). Further on in a list, a name is followed by just another name.
    Link(rf"""["'],{_SPACE}(?:default=)?(?=["'])""", r"""[(\[]\s*["']""", at_most=Odds.LIKELY),
    # env.PASSWORD || "…"
    Link(r"""(?:["'][)\]])? (?:or|\|\||\?\?) (?=["'])""", at_most=Odds.LIKELY),
    # | password | … |
    Link(r"[`*]{0,2} *+\| ++", before=r"\|[ `*]*", at_most=Odds.LIKELY),
    # ENV PASSWORD …, and netrc's `login ann password …`
    Link(r"[ \t]++", before=r"\b(?:ENV|ARG|SET|setx?|setenv|config|#define)(?: -\S+)? \S*"),
    Link(r"[ \t]++", before=r"\blogin\s+\S+\s+", name="password$"),
    # A line of a configuration file that holds nothing but the two.
    Link(_ALONE, before=_LINE_START, name="requirepass|masterauth"),
    Link(_ALONE, before=_LINE_START, at_most=Odds.LIKELY),
)


def link_at(text: str, at: int, lead: str, name: str) -> tuple[Link, int] | None:
    """The link that follows a name, and where it ends. `lead` is the text before the name."""
    for link in _LINKS:
        if (
            (after := compiled(link.after).match(text, at))
            and compiled(link.name).match(name)
            and (not link.before or compiled(rf"(?:{link.before})\Z").search(lead))
        ):
            return link, after.end()
    return None
