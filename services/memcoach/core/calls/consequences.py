"""Whether a call is consequential: hard to take back, or reaching outside the working copy."""

import re
from itertools import accumulate

from memcoach.core.calls.actions import Action, action
from memcoach.core.calls.consequential_commands import (
    changes_database,
    feeds_database,
    folder_after,
    is_consequential_command,
)
from memcoach.core.calls.effects import Effect, name_words
from memcoach.core.calls.names import WRITE_VERBS, words
from memcoach.wire.messages import Vetting

# A tool with one of these in its name reaches outside, even if it takes a file.
_OUTWARD = re.compile(
    r"(?i)blob|bucket|cloud|deploy|drive|dropbox|github|gitlab|mail|publish|remote|s3|send|share"
    r"|upload"
)
# A tool that takes a file and has one of these in its name is an editor.
_EDITING = words(
    "append apply create diff dir directory edit editor file files folder insert patch replace"
    " write"
)
# A tool whose name has only these words, and editing ones, works on the agent's own things.
_OWN_WORK = _EDITING | words(
    "add after agent based before close code commit delete git in input memory move multi"
    " notebook remove rename save set str symbol task text to todo todos tool undo update working"
)
# Verbs that commit someone to something, beside those that `Effect.WRITE` is inferred from.
_COMMITTING = WRITE_VERBS | words(
    "activate archive assign attach ban block book buy capture change checkout confirm credit"
    " deactivate debit destroy dispute downgrade escalate exchange finalize forward freeze grant"
    " invite issue kill lock migrate notify order payment place provision purchase purge rebook"
    " reboot redeem renew reply reschedule reserve resume return revoke rollback rotate scale"
    " schedule sell ship sign suspend terminate trade transfer trigger unfreeze unlock"
    " unsubscribe upgrade void wipe wire withdraw"
)
# Many verbs are nouns too. A name with one only looks something up if it opens with one of these,
_ASKING = words("calculate can compute estimate is preview query quote track validate")
# or if it opens with such a noun and ends in one of these, as `refund_status` does.
_NOUNS = words("charge commit credit deploy exchange issue order payment post refund transfer")
_FACTS = words("details history info limit policy quote rate rates read score status total")
_CHANGING_METHODS = words("DELETE PATCH POST PUT")
_QUERY_FIELD = re.compile(r"(?i)sql|query|statement")


def is_consequential(
    proposed: Action, vetting: Vetting, writes: bool | None, folder: str = ""
) -> bool:
    """The host's or the policy's word decides. Otherwise it is inferred from the call.

    `writes` is what the host declared of the tool. `folder` is where the reply's earlier calls
    have left the shell, if they say.
    """
    if (declared := vetting.tools.get(proposed.tool)) is not None:
        return declared
    if writes is not False and _arguments_change_something(proposed):
        return True
    if proposed.is_shell:
        folders = accumulate(proposed.commands, folder_after, initial=folder)
        return feeds_database(proposed.commands, proposed.body) or any(
            map(is_consequential_command, proposed.commands, folders)
        )
    inner = _unwrapped(proposed)
    parts, is_local = name_words(inner.tool), not _OUTWARD.search(proposed.tool)
    if is_local and (inner.files or "patch" in parts) and not _EDITING.isdisjoint(parts):
        return False
    if proposed.tool in vetting.flagged:
        return True
    if writes is not None:
        return writes and not (is_local and _EDITING.issuperset(parts))
    if inner.effect in (Effect.READ, Effect.WAIT) or not parts or _only_looks_up(parts):
        return False
    return not _COMMITTING.isdisjoint(parts) and not (is_local and _OWN_WORK.issuperset(parts))


def _unwrapped(proposed: Action) -> Action:
    """An MCP tool without its server's name, or the one that a tool for calling others calls."""
    name = proposed.fields.get("tool_name")
    if isinstance(name, str) and "tool" in name_words(proposed.tool):
        return action(name, proposed.fields.get("arguments"), {})
    if "__" in proposed.tool:
        return action(proposed.tool.rpartition("__")[2], proposed.fields, {})
    return proposed


def _only_looks_up(parts: tuple[str, ...]) -> bool:
    return parts[0] in _ASKING or (parts[0] in _NOUNS and parts[-1] in _FACTS)


def _arguments_change_something(proposed: Action) -> bool:
    """For a tool that can do either, such as an HTTP client or a database's."""
    fields = proposed.fields
    return str(fields.get("method", "")).upper() in _CHANGING_METHODS or any(
        _QUERY_FIELD.search(name) and isinstance(value, str) and changes_database(value, whole=True)
        for name, value in fields.items()
    )
