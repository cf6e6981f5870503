"""Finds a password that someone gives in a sentence, in English and many other languages."""

from collections.abc import Iterator
from itertools import zip_longest
from typing import NamedTuple

from memcoach.wire.secrets.names import (
    NUMERIC,
    TRANSLATIONS,
    UNSPACED_TRANSLATIONS,
    is_pin,
    is_variable,
    odds_of,
)
from memcoach.wire.secrets.values import Odds, is_identifier, is_ordinary_word, is_secret
from memcoach.wire.secrets.view import Span, View, compiled, set_of

_ENGLISH = set_of("password passphrase passcode passwd pwd pw")
# "Passe" ends the French phrase.
_PHRASES = ("passe", "kata sandi", "mật khẩu", "كلمة المرور", "كلمة السر", "رمز عبور")
_FOREIGN = TRANSLATIONS | UNSPACED_TRANSLATIONS | {"mdp", "clave", *_PHRASES}
_PASSWORDS = _ENGLISH | _FOREIGN
# These have other meanings too, so what follows them must look more like a secret.
_KEYS = set_of("key token secret токен ключ")
# These come with a user: "ann:…" or "ann / …".
_LOGINS = set_of("credentials creds login") | {"log in"}
_NOUNS = _PASSWORDS | _KEYS | _LOGINS | NUMERIC | {"pass"}

_NOUN_BY_WORD = {max(noun.split(), key=len).encode(): noun for noun in _NOUNS if noun.isascii()}
WORDS = frozenset(_NOUN_BY_WORD)
# German and Dutch write "database password" as one word, and Finnish "my password".
_INSIDE_WORDS = ("passwort", "wachtwoord", "salasana")
_BEYOND_ASCII = sorted(noun for noun in _NOUNS if not noun.isascii())

_IS = set_of("is was 's now ist lautet es era est é è jest je är er adalah là это هي है")
_LINKS = _IS | set_of(": = - -> / \u2013 \u2014 \uff1a are be as to on auf en a para на")
_OWNER = r"(?i)\b(?:my|our|the|mein|unser|mi|mon|minha|mia|mijn|moje|мой)(?: \w+){0,2} \Z"
# What a password is said to be, when it is not being given.
_STATE = r"""(?xi) [a-z]{2,}(?:ed|ing|able|ly|tion|ment) | (?:in)?corre[ct]+[aeo]? | erra[td]a
    | falsch | abgelaufen | ungültig | richtig | faux | expiré | inválida | caducada | scaduta
    | onjuist | verlopen | błędne | неверный | неправильный
"""
_CLAUSE_END = r"""[.,;!)]|[ \t]*+(?:[\r\n"]|$)| (?:and|but|so|und|y|et|e|и) """
_SENTENCE_END = r"[.;?!]$|[。{}\[\]]|\w\("
_OTHER_WITH_DIGITS = r"""(?x)
      .*[(\[{=`].* | -.* | \w+_\w+\d                # code, a flag, a user's id
    | .*\w@[\w-]+\.[a-z]{2,} | [a-z]+@[a-z]+        # an address
    | \d+[a-z-]+ | \d+\W\d+ | [A-Z]+-\d+ | \#\d+    # a measure, a ticket
"""
_GIVEN_FIRST = r"""(?<!\S)["'`]?([^\s"'`]{6,})["'`]? (?:is|as) (?:my|the|our|your)(?: \w+)? \Z"""

# Chinese, Japanese, Korean and Thai run on into a password, so a change of script ends a word.
_UNSPACED = r"\u0e00-\u0e7f\u3000-\u9fff\uac00-\ud7af\uff00-\uffef"
_WORD = rf"""(?x) [ \t\u00a0]{{0,4}}+ (?:
      (?P<sign> 's\b | [:=,\uff1a] | (?:(?!「)[{_UNSPACED}]){{1,20}}+ )
    | ["'`“„«「\u2018] \s? (?P<quoted>[^"'`”“»」\u2019\n]{{1,100}}?) \s?
      ["'`”“»」\u2019] (?![A-Za-z0-9])
    | \** (?P<plain> (?:[^\s"'{_UNSPACED}] | ["'](?=\w)){{1,200}}+ )
)"""
_MOST_WORDS = 9


class _Word(NamedTuple):
    """A word after the noun. `position` counts from 0, and `previous` is in lower case."""

    text: str
    start: int
    is_quoted: bool
    position: int
    previous: str

    @property
    def end(self) -> int:
        return self.start + len(self.text)


def find(view: View) -> Iterator[Span]:
    text, lowered = view.text, view.lowered
    parts = _INSIDE_WORDS if lowered.isascii() else (*_INSIDE_WORDS, *_BEYOND_ASCII)
    nouns = {_NOUN_BY_WORD[word] for word in WORDS & view.words}
    for noun in nouns.union([part for part in parts if part in lowered]):
        matches = list(compiled(_pattern(noun)).finditer(lowered))
        # The words after the next mention are left to that one, so that none is read twice.
        for match, following in zip_longest(matches, matches[1:]):
            limit = following.start() if following else len(text)
            lead_start = max(match.start() - 80, 0)
            lead = text[lead_start : match.start()]
            words = _words_after(text, match.end(), limit, skip_user=noun in _LOGINS)
            if word := next((word for word in words if _is_given(noun, lead, word, text)), None):
                yield word.start, word.end
            elif noun in _PASSWORDS:
                first = compiled(_GIVEN_FIRST).search(lead)
                if first and _looks_like_password(first[1]):
                    yield lead_start + first.start(1), lead_start + first.end(1)


def _pattern(noun: str) -> str:
    """The noun as a word of a sentence, and not as a part of a name or a path."""
    if noun in UNSPACED_TRANSLATIONS:
        return noun
    follows = rf"(?=[ ,:\u00a0](?![ =])|\.(?!\w)|$|'s|[{_UNSPACED}])"
    if noun in TRANSLATIONS:
        # Many languages add an ending: "şifrem", "lösenordet".
        return rf"{noun}(?<![_.$/=-]{noun})[^\W\d_]{{0,3}}+{follows}"
    colon = "" if noun in _PASSWORDS or noun in _LOGINS else "(?!:)"
    return rf"{noun}(?<![a-z0-9_.$/=]{noun})(?<!--{noun}){colon}{follows}"


def _words_after(text: str, at: int, limit: int, *, skip_user: bool) -> Iterator[_Word]:
    """The next few words of the sentence, without their punctuation."""
    previous = ""
    for position in range(_MOST_WORDS):
        if at >= limit or not (match := compiled(_WORD).match(text, at)):
            return
        kind, at = match.lastgroup or "", match.end()
        start, word = match.start(kind), match[kind]
        if kind == "quoted":
            yield _Word(word, start, True, position, previous)
        elif kind == "plain":
            bare = word.rstrip(".,;:?)*`")
            if skip_user and (user := compiled(r"[\w.@-]+[:/](?!/)").match(bare)):
                start, bare, previous = start + user.end(), bare[user.end() :], "/"
            yield _Word(bare, start, False, position, previous)
        if kind != "quoted" and compiled(_SENTENCE_END).search(word):
            return
        previous = ":" if word.endswith(":") else word.lower().replace("it's", "is")


def _is_given(noun: str, lead: str, word: _Word, text: str) -> bool:
    # English needs a link before the word, or "password hashing uses bcrypt12" would lose a fact.
    is_in_place = word.position == 0 or word.previous in _LINKS or not word.previous.isascii()
    if not is_in_place and not (noun in _FOREIGN and word.position < 5):
        return False
    if noun in NUMERIC:
        return is_pin(noun, word.text)
    if noun in _PASSWORDS:
        return _looks_like_password(word.text) or _is_plain_password(lead, word, text)
    if not _looks_like_password(word.text) or (is_identifier(word.text) and len(word.text) < 20):
        return False
    if noun not in _KEYS:
        return word.previous in ("/", "is") or (noun == "pass" and word.previous == "")
    # "API key" and "page token" say as much as `api_key` and `page_token` do.
    odds = odds_of("_".join([*lead.lower().split()[-1:], noun])) if noun.isascii() else Odds.LIKELY
    return is_secret(word.text, odds) and (odds is Odds.CERTAIN or len(word.text) >= 10)


def _looks_like_password(word: str) -> bool:
    return is_secret(word, Odds.LIKELY) and not (
        compiled(_OTHER_WITH_DIGITS).fullmatch(word.rstrip("=")) or is_variable(word)
    )


def _is_plain_password(lead: str, word: _Word, text: str) -> bool:
    """A plain word counts only in quotes, or where it ends a clause such as "my password is"."""
    if len(word.text) < 4 or not is_secret(word.text, Odds.CERTAIN):
        return False
    if is_variable(word.text) or is_ordinary_word(word.text):
        return False
    if word.is_quoted:
        follows_noun = word.position == 0 and lead.endswith(" ")
        is_said = word.previous in (*_IS, "to") or not word.previous.isascii() or follows_noun
        return is_said and word.text[0].isalnum()
    if word.previous not in _IS:
        return False
    if compiled(r"\w+(?:-\w+){2,}").fullmatch(word.text):
        return True
    is_word = word.text.isalpha() and not compiled(_STATE).fullmatch(word.text)
    is_owned = word.text.isdigit() or (is_word and compiled(_OWNER).search(lead))
    return bool(is_owned and compiled(_CLAUSE_END).match(text, word.end))
