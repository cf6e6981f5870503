"""Finds secrets that their own shape gives away: services' keys, private keys and signed tokens."""

import string
from collections.abc import Iterator

from memcoach.wire.secrets.view import Span, View, compiled, secret_spans, set_of

# The prefixes that services give their keys. At least 16 characters follow, not all of them words.
_PREFIXES = set_of("""
    sk- sk_ rk_live_ rk_test_ rk_prod_ whsec_ gsk_ xai- pplx- r8_ hf_ api_org_ nvapi- pcsk_ lsv2_
    tvly- ghp_ gho_ ghu_ ghs_ ghr_ github_pat_ glpat- gldt- glrt- glptt- gloas- glcbt- glft- glimt-
    glagent- glsoat- glffct- BBDC- bkua_ sgp_ npm_ pypi- rubygems_ CLOJARS_ dckr_pat_ dckr_oat_
    xoxa- xoxb- xoxc- xoxd- xoxe- xoxe. xoxo- xoxp- xoxr- xoxs- xapp- GOCSPX- ya29. dop_v1_ doo_v1_
    dor_v1_ HRKU- fo1_ fm2_ nfp_ sbp_ sb_secret_ pscale_ pul- hvs. hvb. hvr. dp.pt. dp.st. dp.ct.
    dp.sa. ops_ tskey- sha256~ AGE-SECRET-KEY- bedrock-api-key- glc_ glsa_ sntrys_ sntryu_ dt0c01.
    NRAK- NRII- phx_ squ_ sqp_ sqa_ SG. xkeysib- shpat_ shpca_ shppa_ shpss_ sq0atp- sq0csp-
    shippo_ FLWSECK- FLWSECK_ lin_api_ ntn_ PMAK- CFPAT- figd_ pnu_ tfp_ apify_api_
    pat-na1- pat-eu1-
""")
_BODY = r"[\w-]{16,}+(?:[.+/][\w+/-]{6,}+)*+=*"
_IS_WORDS = r"(?:(?:[A-Z]?[a-z]{1,15}+\d{0,2}+|[A-Z]{1,15}+|\d{1,4}+)(?:[_./-]++|$))++|.*[xX]{12}"

# Keys that start with no separate word. Each is sought only inside a long run of key characters.
_OTHER_KEYS = r"""(?x) (?<![A-Za-z0-9]) (?:
      (?:AKIA|ASIA|ABIA|ACCA)[A-Z0-9]{16}\b | ABSK[A-Za-z0-9+/]{100,}=* | LTAI[A-Za-z0-9]{16,20}\b
    | AIza[\w-]{35} | 1//0[\w-]{40,} | AKCp[A-Za-z0-9]{60,} | ATATT3[\w=-]{40,} | ATBB\w{28,}
    | dapi[0-9a-f]{32}\b | EAA[A-Z][A-Za-z0-9]{56,} | SK[0-9a-f]{32}\b | key-[0-9a-f]{32}\b
    | secret_[A-Za-z0-9]{43}\b | pat[A-Za-z0-9]{14}\.[0-9a-f]{64} | [0-9a-f]{32}-us\d{1,2}\b
    | [A-Za-z0-9]{14}\.atlasv1\.[\w=-]{60,} | [\w~.]{3}\dQ~[\w~.-]{31,34}
    | (?<=\d:)AA[\w-]{33}(?![\w-]) | [MNO][\w-]{23,25}\.[\w-]{6}\.[\w-]{27,40}\b
    | (?<![_-])eyJ[\w-]{8,}+\.(?:eyJ[\w-]{8,}+\.[\w-]*+|[\w-]*+(?:\.[\w-]{8,}+){3})
    | LS0tLS1CRUdJTiB(?:SU0EgUFJJ|QUklWQVRF|FQyBQUklW|PUEVOU1NI)[A-Za-z0-9+/=]++
)"""
_KEY_BYTES = (string.ascii_letters + string.digits + "_.~/+=-").encode()
_MARK_KEY_BYTES = bytes(ord("x" if byte in _KEY_BYTES else " ") for byte in range(256))
_LONG_RUN = b"x" * 20

_PRIVATE = r"[A-Z0-9 ]{0,30}PRIVATE KEY(?: BLOCK)?"
_END = rf"----[- ]END {_PRIVATE}[- ]----"
_BASE64 = "[A-Za-z0-9+/=]"
# A file viewer may number the lines, and a diff mark them.
_KEY_LINE = rf"(?:\s++(?:\d{{1,6}}[\t:→|-] *)?>?(?:{_BASE64}{{16,}}+|(?:Proc-Type|DEK-Info): \S+))"
_FROM_BEGIN = (
    rf"----[- ]BEGIN {_PRIVATE}[- ]----(?:"
    rf"(?=[^-]{{0,200}}?(?:{_BASE64}{{16}}|Proc-))(?:[^-]|-(?!---))*+{_END}"
    # Without its last line, a key ends where its base64 does.
    rf"|{_BASE64}*+{_KEY_LINE}++(?:\s{_BASE64}++$)?"
    rf"|\s[\w\s+/=.-]{{1,200}}?{_END})"
)
_UP_TO_END = (
    rf"(?<!{_BASE64}){_BASE64}{{16,}}+{_KEY_LINE}*+(?:\s++{_BASE64}{{1,15}}+(?!{_BASE64}))?"
    rf"\s*+(?P<end>{_END})?"
)

_PREFIXES_BY_WORD: dict[bytes, list[str]] = {}
for _prefix in _PREFIXES:
    _first_word = "".join(c if c.isalnum() else " " for c in _prefix.lower()).split()[0]
    _PREFIXES_BY_WORD.setdefault(_first_word.encode(), []).append(_prefix)
WORDS = frozenset(_PREFIXES_BY_WORD)


def find(view: View) -> Iterator[Span]:
    text = view.text
    for word in WORDS & view.words:
        for prefix in _PREFIXES_BY_WORD[word]:
            if prefix in text:
                yield from _with_prefix(prefix, text)
    for start, end in _long_runs(text):
        for key in compiled(_OTHER_KEYS).finditer(text, start, end):
            yield key.span()
    if "PRIVATE KEY" in text:
        yield from secret_spans(compiled(_FROM_BEGIN), text)
        # `tail`, or a cut, shows the end of a key without its start.
        yield from (key.span() for key in compiled(_UP_TO_END).finditer(text) if key["end"])


def _with_prefix(prefix: str, text: str) -> Iterator[Span]:
    literal = prefix.replace(".", r"\.")
    for key in compiled(rf"{literal}(?<![A-Za-z0-9]{literal})({_BODY})").finditer(text):
        if not compiled(_IS_WORDS).fullmatch(key[1][:200]):
            yield key.span()


def _long_runs(text: str) -> Iterator[Span]:
    """Searching bytes for a fixed string is many times faster than a pattern for the same."""
    marked = text.encode("ascii", errors="replace").translate(_MARK_KEY_BYTES) + b" "
    end = 0
    while (start := marked.find(_LONG_RUN, end)) >= 0:
        end = marked.find(b" ", start)
        # Most long runs are paths and names, all in small letters.
        run = text[start:end]
        if not run.islower() or "-" in run or "dapi" in run:
            yield start, end
