"""Whether a call is consequential: hard to take back, or reaching outside the working copy."""

import re
from itertools import accumulate, repeat
from typing import Any

from memcoach.core.calls.actions import Action
from memcoach.core.calls.consequential_commands import (
    changes_database,
    folder_after,
    is_consequential_command,
)
from memcoach.core.calls.effects import Effect, name_words
from memcoach.core.calls.names import words
from memcoach.wire.messages import Vetting

# A tool with one of these in its name reaches outside, even if it takes a file.
_OUTWARD = words(
    "bucket cloud deploy drive email github gitlab mail notify post publish push release remote"
    " send share sms upload"
)
# A tool with one of these in its name works on the agent's own files or notes.
_OWN_WORK = words(
    "dir directory editor file files folder memory note notebook plan scratchpad todo todos"
)
# Tools that have no other word in their name are a coding agent's editors.
_EDITING = words("apply code create diff edit insert multi patch replace str text undo write")
# Verbs that commit someone to something, beside those that `Effect.WRITE` is inferred from.
_COMMITTING = words(
    "archive assign ban block book buy change credit debit destroy escalate exchange grant invite"
    " issue migrate notify order place purchase purge reboot reserve return revoke rotate scale"
    " schedule sell ship sign suspend terminate transfer unsubscribe wipe withdraw"
)
# Many of those verbs are nouns too, as in `order_status`.
_LOOKUP_NOUNS = words("details history info log policy query rate status summary")
_CHANGING_METHODS = words("DELETE PATCH POST PUT")
_QUERY_FIELD = re.compile(r"(?i)sql|query|statement")


def is_consequential(action: Action, arguments: Any, vetting: Vetting, folder: str = "") -> bool:
    """The host's or the policy's word decides. Otherwise it is inferred from the call.

    `folder` is where the reply's earlier calls have left the shell, if they say.
    """
    if (declared := vetting.tools.get(action.tool)) is not None:
        return declared
    if action.is_shell:
        folders = accumulate(action.commands, folder_after, initial=folder)
        return any(map(is_consequential_command, action.commands, repeat(action.body), folders))
    parts = frozenset(name_words(action.tool))
    if parts.isdisjoint(_OUTWARD) and _is_own_work(action, parts):
        return False
    if action.tool in vetting.flagged or action.effect is Effect.WRITE:
        return True
    if action.effect is not Effect.UNKNOWN:
        return False
    commits = not parts.isdisjoint(_COMMITTING) and parts.isdisjoint(_LOOKUP_NOUNS)
    return commits or _arguments_change_something(arguments)


def _is_own_work(action: Action, parts: frozenset[str]) -> bool:
    # As the first word, "file" can be a verb: a tool may file a claim.
    is_verb = name_words(action.tool)[:1] == ("file",) and not action.files
    nouns = parts - {"file"} if is_verb else parts
    edits_file = bool(action.files) and not parts.isdisjoint(_EDITING)
    return edits_file or not _OWN_WORK.isdisjoint(nouns) or bool(parts and parts <= _EDITING)


def _arguments_change_something(arguments: Any) -> bool:
    """For a tool that can do either, such as an HTTP client or a database's."""
    fields = arguments if isinstance(arguments, dict) else {}
    return str(fields.get("method", "")).upper() in _CHANGING_METHODS or any(
        _QUERY_FIELD.search(name) and isinstance(value, str) and changes_database(value)
        for name, value in fields.items()
    )
