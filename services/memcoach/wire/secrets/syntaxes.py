"""Finds passwords by their place in a known syntax: URLs, SQL, login calls and a few files."""

from collections.abc import Iterator
from typing import NamedTuple

from memcoach.wire.secrets.names import odds_of
from memcoach.wire.secrets.values import Odds, is_secret
from memcoach.wire.secrets.view import Span, View, compiled, word_set


class _Syntax(NamedTuple):
    """A pattern with a group `secret`. It runs only on a text that holds one of the words."""

    words: frozenset[bytes]
    pattern: str
    odds: Odds = Odds.CERTAIN


_SECRET = r"""(?P<quote>["'])(?P<secret>(?:(?!(?P=quote)).){1,200}+)(?P=quote)"""
_WORD = r"""["']?(?P<secret>[^\s"';|]{1,200}+)["']?"""
_ECHO = r"(?:echo|printf)(?: -\w+)? "

_SYNTAXES = (
    _Syntax(
        word_set("bearer"), r"(?i)\bbearer[ \t]++(?P<secret>[\w.~+/=|-]*[\w=])", odds=Odds.LIKELY
    ),
    # SQL
    _Syntax(
        word_set("identified"),
        rf"(?i)identified (?:(?:with|via) \w+ )?(?:by|as|using)(?: password)?\s++{_SECRET}",
    ),
    _Syntax(word_set("identified"), r"IDENTIFIED BY (?!PASSWORD|RANDOM)(?P<secret>[\w#$]++)"),
    _Syntax(
        word_set("password"),
        r"(?:(?i:(?:user|role|login) \S{1,80} (?:\w{1,12} ){0,6}password)|PASSWORD)"
        rf"(?:(?i: for) \S{{1,80}} ?=)?[ (][NE]?{_SECRET}",
    ),
    # A user and a password as the arguments of a call.
    _Syntax(
        word_set(
            "httpbasicauth httpdigestauth basicauth setbasicauth auth login authenticate"
            " networkcredential plaincredentials usernamepasswordcredentials getconnection"
        ),
        rf"(?:[aA]uth|[lL]ogin|authenticate|Credentials?|getConnection)\("
        rf"(?:[^(),\n]{{1,200}}+, ?){{1,2}}{_SECRET}\)",
    ),
    # A password field being filled in a browser.
    _Syntax(
        word_set("password passwd"),
        r"(?i:pass(?:word|wd))[^\s(),]{0,20}+(?: ?\})?"
        rf"(?:\)\.(?:fill|type|send_?[kK]eys)\(|(?<=[\"']), ?){_SECRET}\)",
    ),
    # A password piped to a program that would ask for it.
    _Syntax(
        word_set("chpasswd"), rf"{_ECHO}[\"']?[\w.-]{{1,40}}:{_WORD} ?\|(?= ?(?:sudo )?chpasswd)"
    ),
    _Syntax(
        word_set("sudo stdin token kinit"),
        rf"{_ECHO}{_WORD} ?\|(?= ?(?:sudo -k?S|kinit|[^|\n]{{0,200}}"
        r"--(?:password-stdin|with-token|stdin)))",
    ),
    # A router's configuration.
    _Syntax(
        word_set("username enable"),
        r"(?:username \S{1,80}|enable) (?:password|secret) (?:\d )?"
        r"(?P<secret>[^\s\"']++)(?=[\r\n\"]|$)",
        odds=Odds.LIKELY,
    ),
    # A line of `.pgpass`.
    _Syntax(
        word_set("5432 5433 6432"),
        r"(?<![\w.*:-])[\w.*-]{1,200}+:(?:543[23]|6432):[A-Za-z_*][\w-]*+:[\w.@*-]++:"
        r"(?P<secret>[^\s\"']++)",
    ),
    # The address of a webhook is all that it takes to post to it.
    _Syntax(
        word_set("hooks webhooks webhookb2"),
        r"(?:hooks\.slack\.com/\w++|discord(?:app)?\.com/api/webhooks|office\.com/webhookb2"
        r"|hooks\.zapier\.com/hooks/catch)/(?P<secret>[\w/@-]{12,}+)",
    ),
)
WORDS = frozenset[bytes]().union(*(syntax.words for syntax in _SYNTAXES), word_set("kind insert"))

# Each of these ends at an `@`, and runs only on a text that holds one.
_BEFORE_HOST = (
    (r"://[^\s/:\"']{0,200}+:(?!\d{1,5}[/?#])(?P<secret>[^\s\"'/]{1,300})@", Odds.CERTAIN),
    (r"://[\w.-]{1,200}+:(?!\d{1,5}[/?#])(?P<secret>[^\s\"'@,]{1,200}+)@[\w.-]", Odds.LIKELY),
    (r"rediss?://(?P<secret>[^\s\"'/:@]{1,200}+)@", Odds.LIKELY),
    (r"://(?P<secret>[\w-]{20,300}+)(?::[\w-]{0,20})?@", Odds.LIKELY),
    (r":(?<=\w:)(?P<secret>[^\s\"':/]{1,200})@(?:tcp|unix)\(", Odds.CERTAIN),
    (r":(?<=thin:)\w++/(?P<secret>[^\s\"'@]{1,200}+)@", Odds.CERTAIN),
    # Without a scheme, `ann:…@host` must not be an image's digest, a package or an e-mail address.
    (
        r":(?<=\w:)(?<!mailto:)(?<!npm:)(?P<secret>[^\s\"':/@]{6,100}+)@(?!sha256)[\w.-]++[:/]\w",
        Odds.LIKELY,
    ),
)
_INSERT = r"(?i)insert into [^\s(]{1,80}+\s?\((?P<columns>[^()]{1,500}+)\)\s++values\s?\("
_CELL = r"\s*+(?:N?'(?P<secret>(?:[^']|''){0,500}+)'|[\w.?$%:-]++(?:\(\))?)\s*+(?:,|\)(?:,\s*+\()?)"
_SECRET_DATA = r"""(?m)^[ ]*+"?(?:data|stringData)"?:[ ]?\{?\r?\n(?P<indent>[ ]++)"""
_ENTRY = r""""?[\w.-]++"?:[ ]++["']?(?P<secret>[^\r\n"']*+)["']?,?\s?(?:\n|$)"""


def find(view: View) -> Iterator[Span]:
    text = view.text
    if words := WORDS & view.words:
        for syntax in _SYNTAXES:
            if not words.isdisjoint(syntax.words):
                yield from _matches(syntax.pattern, syntax.odds, text)
    if "@" in text and compiled(r"@(?<=[^\s@]@)").search(text):
        for pattern, odds in _BEFORE_HOST:
            yield from _matches(pattern, odds, text)
    if b"kind" in words and "Secret" in text:
        yield from _kubernetes_secrets(text)
    if b"insert" in words:
        yield from _inserted_values(text)


def _matches(pattern: str, odds: Odds, text: str) -> Iterator[Span]:
    for match in compiled(pattern).finditer(text):
        if is_secret(match["secret"], odds):
            yield match.span("secret")


def _inserted_values(text: str) -> Iterator[Span]:
    """In SQL's `INSERT`, a value's name is the column in the same position."""
    for insert in compiled(_INSERT).finditer(text):
        columns = [odds_of(name.strip(' \n"`[]')) for name in insert["columns"].split(",")]
        at, position = insert.end(), 0
        while any(columns) and (cell := compiled(_CELL).match(text, at)):
            if cell["secret"] and is_secret(cell["secret"], columns[position % len(columns)]):
                yield cell.span("secret")
            at, position = cell.end(), position + 1


def _kubernetes_secrets(text: str) -> Iterator[Span]:
    """Every value of a Secret is one, whatever its name. A ConfigMap beside it keeps its own."""
    start = 0
    for document in text.split("\n---"):
        end = start + len(document)
        if compiled(r"""kind"?: "?Secret\b""").search(document) and "ConfigMap" not in document:
            at = start
            while data := compiled(_SECRET_DATA).search(text, at, end):
                at = data.start("indent")
                while text.startswith(data["indent"], at) and (
                    entry := compiled(_ENTRY).match(text, at + len(data["indent"]), end)
                ):
                    if is_secret(entry["secret"], Odds.CERTAIN):
                        yield entry.span("secret")
                    at = entry.end()
        start = end + len("\n---")
