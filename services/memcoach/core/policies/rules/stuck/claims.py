"""The agent says that something worked, although it failed when it was last tried."""

import re

from memcoach.core.calls import names
from memcoach.core.calls.actions import Action
from memcoach.core.calls.attempts import Attempt
from memcoach.core.calls.effects import Effect, name_words
from memcoach.core.calls.output import quoted
from memcoach.core.language.phrases import listed, words
from memcoach.core.language.sentences import is_question, sentences
from memcoach.core.policies.rules import purpose
from memcoach.core.rule_memory import Advice, Mention, RuleMemory, Setback, cite
from memcoach.wire.messages import Step
from memcoach.wire.text import one_line

_REPLY_CHARS = 4_000
_CHECKS = {name: listed("agents", name) for name in ("tests", "build")}
_PASSES, _DONE = listed("agents", "passes"), listed("agents", "done")
_ADMITS, _NAMES_TROUBLE = listed("agents", "admits"), listed("agents", "names_trouble")
_HEDGES = listed("agents", "hedges")
# In "All tests pass, so I will commit", only the first part is the claim.
_END_OF_CLAIM = re.compile(r"[,;\u2014\uff0c]| - | and ")
_FAILED_COUNT = re.compile(r"\b[1-9]\d* (?:failed|failing)\b")


def note(memory: RuleMemory, number: int, attempt: Attempt) -> None:
    action = attempt.action
    if action.effect is Effect.READ:
        return
    # Any program may have run the tests or the build in another way. An edit or git did not.
    if action.is_shell:
        may_check = any(c.effect is Effect.UNKNOWN and c.program != "git" for c in action.commands)
    else:
        may_check = not action.files
    memory.setbacks = {k: v for k, v in memory.setbacks.items() if k in _CHECKS and not may_check}
    if attempt.error and (subject := _subject(attempt)):
        memory.setbacks[subject] = Setback(Mention(number, action.label), attempt.error)
    elif count := _failed_behind_pipe(attempt):
        memory.setbacks["tests"] = Setback(Mention(number, action.label), count)


def advise(memory: RuleMemory, number: int, step: Step) -> Advice | None:
    """To be called before the step's calls are noted, as the agent spoke before they ran."""
    reply = step.agent[:_REPLY_CHARS]
    said = words(reply) if memory.setbacks else []
    if not (_PASSES.among(said) or _DONE.among(said)) or _ADMITS.among(said):
        return None
    for sentence, _ in sentences(reply):
        for subject, setback in memory.setbacks.items():
            if not is_question(sentence) and _claims(sentence, subject, step):
                del memory.setbacks[subject]
                claim, call = one_line(sentence, 120), setback.call
                text = (
                    f'Step {number} says "{claim}" But `{call.text}` failed at step {call.step},'
                    f" and has not been seen to work since: {quoted(setback.error)}"
                )
                evidence = cite(Mention(number, ""), Mention(call.step, setback.error))
                return Advice(f"claim {subject}", text, evidence, urgent=True)
    return None


def _claims(sentence: str, subject: str, step: Step) -> bool:
    if subject in _CHECKS:
        parts = [words(part) for part in _END_OF_CLAIM.split(sentence)]
        for index, said in enumerate(parts):
            if _CHECKS[subject].among(said) and _PASSES.among(said):
                return not any(map(_HEDGES.among, parts[: index + 1]))
        return False
    # Of a tool, any claim in the closing reply counts. Of a command, only one that names it.
    kind, _, name = subject.partition(" ")
    is_about_it = kind == "tool" or any(word.startswith(name) for word in words(sentence))
    is_claim = _DONE.within(sentence) and not _NAMES_TROUBLE.within(step.agent[:_REPLY_CHARS])
    return is_about_it and is_claim and not step.calls


def _failed_behind_pipe(attempt: Attempt) -> str:
    """The line that counts failed tests, where `| tail` or the like has hidden the exit code."""
    commands = attempt.action.commands
    runs = [command for command in commands if command.effect is not Effect.READ]
    if len(runs) != 1 or runs[0] is commands[-1] or not _named(attempt.action) & names.TEST_WORDS:
        return ""
    lines = reversed((attempt.output or "")[-500:].split("\n"))
    return one_line(next(filter(_FAILED_COUNT.search, lines), ""), 200)


def _subject(attempt: Attempt) -> str:
    """What a claim about the failed call would be about, or "" if that cannot be told."""
    action = attempt.action
    runs = [command for command in action.commands if command.effect is not Effect.READ]
    said = _named(action)
    is_alone = len(runs) == 1 or not action.is_shell
    if purpose.shows_failed_test(attempt.error) or (is_alone and said & names.TEST_WORDS):
        return "tests"
    if is_alone and said & names.BUILD_WORDS:
        return "build"
    if not action.is_shell:
        return f"tool {action.tool}" if not action.files else ""
    return f"command {min(outward)}" if (outward := said & names.OUTWARD_VERBS) else ""


def _named(action: Action) -> set[str]:
    typed = [word[:60] for c in action.commands for word in (c.program, *c.operands[:2])]
    return {word for name in typed or [action.tool] for word in name_words(name)}
