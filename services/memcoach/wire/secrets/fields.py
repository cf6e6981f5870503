"""Masks the values in a call's arguments that a field's name or a neighbour gives away."""

from collections.abc import Callable
from typing import Any

from memcoach.wire.secrets import commands
from memcoach.wire.secrets.names import NAME_CHARS, is_pin, is_variable, odds_of, words_of
from memcoach.wire.secrets.values import MASK, Odds, is_secret
from memcoach.wire.secrets.view import compiled, set_of

# In `{"name": "DB_PASSWORD", "value": …}` and `{"selector": "#password", "text": …}`, one field
# names what another holds.
_LABELS = set_of("name key parameterkey header field label selector element locator placeholder id")
_CONTENTS = set_of("value parametervalue text input keys")
_CONTROLS = set_of("field input box textbox")
_PROGRAM_FIELDS = ("command", "cmd", "program", "executable")


class FieldMasker:
    """`found` is told of each secret that is masked."""

    def __init__(self, found: Callable[[str], None]) -> None:
        self._found = found

    def mask(self, value: Any, name: str = "", odds: Odds = Odds.NONE) -> Any:
        if isinstance(value, dict):
            return self._object(value, name)
        if isinstance(value, list):
            return self._list(value, name, odds)
        if odds is Odds.NONE or value is None or isinstance(value, bool):
            return value
        text = str(value)
        # A field holds no error message, so a password there may be a whole sentence.
        if is_secret(text.replace(" ", "_") if odds is Odds.CERTAIN else text, odds) or is_pin(
            name, text
        ):
            self._found(text)
            return MASK
        return value

    def _object(self, fields: dict[str, Any], name: str) -> dict[str, Any]:
        masked = {}
        for key, item in fields.items():
            odds = _odds_of_field(key, item)
            if name.lower() == "cookies":
                odds = max(odds, Odds.LIKELY if key not in ("name", "domain") else Odds.NONE)
            if key.lower() in _CONTENTS:
                odds = max(odds, odds_of(name[-NAME_CHARS:]), _odds_by_label(fields))
            if isinstance(item, list):
                program = next((fields[f] for f in _PROGRAM_FIELDS if f in fields), "")
                masked[key] = self._list(
                    item, key, odds, program if isinstance(program, str) else ""
                )
            else:
                masked[key] = self.mask(item, key, odds)
        return masked

    def _list(self, items: list[Any], name: str, odds: Odds, program: str = "") -> list[Any]:
        if name.lower() == "auth" and len(items) == 2:
            return [self.mask(items[0]), self.mask(items[1], name, Odds.CERTAIN)]
        masked = [self.mask(item, name, odds) for item in items]
        arguments = [program, *(item if isinstance(item, str) else "" for item in masked)]
        for index, previous in enumerate(arguments[1:-1], 1):
            if not arguments[index + 1].startswith("-") and len(previous) <= NAME_CHARS:
                odds = odds_of(previous) if compiled(r"[\w.-]+").fullmatch(previous) else Odds.NONE
                if odds and arguments[index + 1] and not is_variable(arguments[index + 1]):
                    # Only a flag is sure to be followed by its value.
                    odds = odds if previous.startswith("-") else min(odds, Odds.LIKELY)
                    masked[index] = self.mask(masked[index], previous, odds)
        # From the right, so that a mask does not move the places of those still to come.
        for index, (start, end) in sorted(set(commands.in_arguments(arguments)), reverse=True):
            if index and masked[index - 1] != MASK:
                self._found(arguments[index][start:end])
                masked[index - 1] = masked[index - 1][:start] + MASK + masked[index - 1][end:]
        return masked


def _odds_of_field(key: str, value: object) -> Odds:
    odds = odds_of(key[-NAME_CHARS:])
    # A tool's own `token` is a credential far more often than one in source code is.
    if odds is Odds.LIKELY and key.lower().endswith(("token", "pass")) and len(str(value)) > 5:
        return Odds.CERTAIN
    return odds


def _odds_by_label(fields: dict[str, Any]) -> Odds:
    labels = (item for key, item in fields.items() if key.lower() in _LABELS)
    names = (
        "_".join(word for word in words_of(label[:NAME_CHARS]) if word not in _CONTROLS)
        for label in labels
        if isinstance(label, str)
    )
    return max(map(odds_of, names), default=Odds.NONE)
