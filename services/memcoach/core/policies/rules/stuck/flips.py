"""The agent goes back and forth between two edits of the same file."""

from memcoach.core.calls.attempts import Attempt
from memcoach.core.calls.output import quoted
from memcoach.core.policies.rules import purpose
from memcoach.core.rule_memory import Advice, FileEdit, Mention, RuleMemory, cite, listed
from memcoach.wire.text import one_line

# With no failure to show that neither version works, it takes this many edits in turn.
_IN_TURN = 5


def note(memory: RuleMemory, number: int, attempt: Attempt) -> Advice | None:
    """An edit that goes through a second time was undone in between, whatever the editor."""
    action, advice = attempt.action, None
    if attempt.changed and purpose.is_edit(action):
        files = one_line(", ".join(dict.fromkeys(action.files)), 100)
        edit = FileEdit(purpose.key(action), files, number)
        same_file = [earlier for earlier in memory.edits if earlier.files == files]
        is_unbroken = len(same_file) == len(memory.edits)
        memory.edits = [*same_file[1 - _IN_TURN :], edit] if is_unbroken else [edit]
        advice = _advice(memory.edits)
    if memory.edits and attempt.error and (attempt.changed or not action.files):
        memory.edits[-1].failure = Mention(number, one_line(attempt.error, 160))
    return advice


def _advice(edits: list[FileEdit]) -> Advice | None:
    if not _alternate(edits[-3:], 3):
        return None
    first, second, again = edits[-3:]
    topic, made = f"flip {again.files}", [Mention(edit.step, "") for edit in edits]
    if first.failure and second.failure:
        text = (
            f"Step {again.step} made the same edit to `{again.files}` as step {first.step}, which"
            f" step {second.step} had replaced. Both versions have failed. This one, at step"
            f" {first.failure.step}: {quoted(first.failure.text)} The other, at step"
            f" {second.failure.step}: {quoted(second.failure.text)}"
        )
        return Advice(topic, text, cite(*made[-3:], first.failure, second.failure), urgent=True)
    if _alternate(edits, _IN_TURN):
        steps = listed([edit.step for edit in edits])
        text = f"`{again.files}` went back and forth between the same two edits at {steps}."
        return Advice(topic, text, cite(*made))
    return None


def _alternate(edits: list[FileEdit], count: int) -> bool:
    keys = [edit.key for edit in edits]
    return len(keys) == count and keys[0] != keys[1] and keys[:-2] == keys[2:]
