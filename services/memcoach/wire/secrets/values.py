"""Tells a secret from what stands in its place: a variable, a placeholder, code or a message."""

from enum import IntEnum

from memcoach.wire.secrets.view import compiled

MASK = "[masked]"


class Odds(IntEnum):
    """How likely a value is to be a secret, going only by what stands around it."""

    NONE = 0
    # Only a long, random value is: `key`.
    POSSIBLE = 1
    # A value is, unless it reads as a word, a name or a path: `token`.
    LIKELY = 2
    # Any value is: `password`.
    CERTAIN = 3


# A mask, a variable of a shell or a template, an example, a constant, or a regular expression.
_PLACEHOLDER = r"""(?xs)
    \[masked\].* | \[….* | \W* | [xX*.•_-]+ | (?i:\W?(?:redacted|hidden|filtered|masked)\W?)
    | \$(?:[{(].* | [A-Z_][A-Z0-9_]*+(?:[\s/:].*)? | [A-Za-z_]+ | [a-z]+_\w+ | \d | env:\w+)
    | \$[a-z]+(?:->|\[|\.).* | \#\{.* | \{\{.* | \{[\w.\[\]'"():!]*\}?
    | <.*> | <[A-Za-z_-]+ | \[\[?[a-z_]+\]\]? | .*(?:\[\^|\[a-z|0-9\]|\(\?:).*
    | %(?:\(\w+\))?[a-z] | %\w+% | \+[\w.]+[+)]?
    | (?i:(?:your|insert|enter)[_ -].* | .*[_-]here | none|null|nil|undefined|true|false|yes|no)
    | [\w-]{0,12}(?:\.\.\.|…|\*{3,}\w{0,4})
"""
# Words that follow "password" in code, help texts and errors.
_ORDINARY = r"""(?xi)
    str|string|text|bytes|int|integer|number|bool|boolean|any|object|dict|list|unknown|varchar
    |value|val|data|input|default|self|this|new|await|lambda|function|not|and|the|for|with|from
    |flags?|options?|arguments?|parameters?|field|prompt|file|name|type|env|empty|blank|unset|set|off
    |missing|wrong|bad|weak|strong|short|long|(?:in)?correct|(?:in)?valid|optional|mandatory
    |(?:in)?secure|(?:un)?safe|same|different|fine|okay|good|right|here|there|below|above
    |known|shown|given|sent|lost|forgotten|stolen|ready|necessary|present|absent|temporary|public
    |private|error|failure|include|omit|always|never|auto|reset|bearer|basic|sensitive|simple
    |required|expired|changed|updated|hashed|encrypted|enabled|disabled|provided|needed|denied
    |accepted|rejected|failed|authentication
"""
# A quoted text with spaces may be a passphrase, or an error or a label.
_MESSAGE = (
    r"(?i)[.:!?]\s*$|[{%$]|\b(?:the|is|are|was|to|of|be|not|no|too|must|your|enter|invalid|required"
    r"|incorrect|wrong|missing|passwords?|tokens?|keys?)\b"
)
# A path or an address says where a secret is kept.
_LOCATION = r"""(?xi)
    (?:~|\.{1,2})?/(?-i:[a-z_.][\w.-]*|[A-Z][a-z]+)(?:/[\w.-]*)*+(?<![A-Za-z0-9]{24})
    | [a-z]:\\.* | [a-z][\w+]*://.* | arn:.*
    | [\w./-]+\.(?:pem|key|crt|pub|p12|jks|json|ya?ml|toml|txt|env|md|py|[jt]sx?|go|rs|sh|html|csv)
      (?::\d+)*
"""
# Words joined as in `user_name`, `config.db.value` and `sha256-digest`, or a version or a date.
_NAME = r"""(?x)
    _*[A-Za-z]+(?:[_.:/ -]+[A-Za-z]+)*+_* | v?\d+(?:[.:/-]\d+)+
    | [a-z]+\d{0,3}(?:_(?:[a-z]+\d{0,3}|\d{1,2})){2,}
    | (?i:(?:sha|md|utf|base|u?int|float|argon|pbkdf|oauth|aes|rsa|[hre]s|x)-?\d+[_-]?[a-z]*\d*)
"""
_UUID = r"(?i)[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}"
# A value is judged by its start, so that the time taken does not depend on its length.
JUDGED_CHARS = 200


def is_secret(value: str, odds: Odds) -> bool:
    """Whether a value that is known to be no code is a secret."""
    value = value[:JUDGED_CHARS]
    if odds is Odds.NONE or compiled(_PLACEHOLDER).fullmatch(value):
        return False
    if odds is Odds.CERTAIN:
        if " " in value:
            return not compiled(_MESSAGE).search(value)
        return not compiled(_LOCATION).fullmatch(value)
    if odds is Odds.LIKELY:
        return looks_made_up(value)
    return _looks_random(value) and not compiled(_LOCATION).fullmatch(value)


def is_ordinary_word(value: str) -> bool:
    return bool(compiled(_ORDINARY).fullmatch(value))


def looks_made_up(value: str) -> bool:
    """Whether a value has the digits, signs or jumbled letters that words and names lack."""
    if len(value) < 6 or " " in value or compiled(_LOCATION).fullmatch(value):
        return False
    if compiled(_NAME).fullmatch(value):
        return len(value) >= 12 and _is_jumbled(value)
    return bool(compiled(r"\d|[A-Za-z][!@#$%^&*+]").search(value))


def is_identifier(value: str) -> bool:
    """Whether a value is a number, a hash or a UUID, which mostly identify something."""
    return bool(compiled(rf"{_UUID}|\d+|[0-9a-f]{{7,}}").fullmatch(value))


def _looks_random(value: str) -> bool:
    return bool(compiled(r"[\w+/=.~%-]{16,}").fullmatch(value)) and _is_jumbled(value)


def _is_jumbled(value: str) -> bool:
    """In words, even in camel case, a small letter is seldom followed by a capital or a digit."""
    changes = len(compiled(r"[a-z][A-Z0-9]|[0-9][A-Za-z]|[A-Z]{2}[a-z]").findall(value))
    return changes * 6 > len(value) and not value.islower() and not value.isupper()
