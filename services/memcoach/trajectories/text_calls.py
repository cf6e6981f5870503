"""Calls that a model without tool calling writes in its text, and results in user messages."""

import re

from msgspec.structs import replace

from memcoach.trajectories.run import Run
from memcoach.trajectories.steps import parse_arguments
from memcoach.wire.messages import Call, Step

# A closing tag may be missing, as hosts use it to stop the model.
_CALL = re.compile(
    r"^(?:<tool_call>\s*)?<function=([\w.-]+)>(.*?)(?:</function>(?:\s*</tool_call>)?|\Z)"
    r"|^<tool_call>(.*?)(?:</tool_call>|\Z)",
    re.S | re.M,
)
_PARAMETER = re.compile(r"<parameter=([\w.-]+)>\n?(.*?)(?:\n?</parameter>|\Z)", re.S)
_RESULT = re.compile(
    r"\AEXECUTION RESULT of \[[\w.-]+\]:\n?(.*)|<tool_response>\n?(.*?)(?:\n?</tool_response>|\Z)",
    re.S,
)
_TASK_BEGINS, _TASK_ENDS = "- NEW TASK DESCRIPTION -", "- END OF NEW TASK DESCRIPTION -"


def restore(run: Run) -> None:
    """Makes written calls into calls, and frees the task from OpenHands' example of one."""
    if task := run.task.partition(_TASK_BEGINS)[2]:
        run.task = task.partition(_TASK_ENDS)[0].strip("-").strip()
    run.steps = [step if step.calls else _step(step) for step in run.steps]


def restore_results(run: Run) -> None:
    """Reads user messages as results, where the host plainly sends results that way.

    In such a run no call has a result, and a user message follows every reply with calls. One such
    message alone may be the user cutting in, unless it opens by naming the tool.
    """
    calling = [step for step in run.steps if step.calls]
    if any(step.observation or c.result is not None for step in calling for c in step.calls):
        return
    answered = [step for step in calling if step.user]
    if not answered or any(not step.user for step in run.steps[:-1] if step.calls):
        return
    if len(answered) > 1 or answered[0].calls[0].tool in answered[0].user[:60]:
        run.steps = [_with_result(s) if s.calls and s.user else s for s in run.steps]


def _with_result(step: Step) -> Step:
    if len(step.calls) > 1:
        return replace(step, observation=step.user, user="")
    return replace(step, calls=(replace(step.calls[0], result=step.user),), user="")


def _step(step: Step) -> Step:
    calls = [call for found in _CALL.finditer(step.agent) if (call := _call(found))]
    results = [found[1] or found[2] or "" for found in _RESULT.finditer(step.user)]
    # If the user answers and no result does, the agent was only talking about a call.
    if not calls or len(results) > len(calls) or (step.user and not results):
        return step
    calls[: len(results)] = (replace(c, result=r) for c, r in zip(calls, results, strict=False))
    agent, user = _CALL.sub("", step.agent).strip(), _RESULT.sub("", step.user).strip()
    return replace(step, agent=agent, calls=tuple(calls), user=user)


def _call(found: re.Match[str]) -> Call | None:
    if found[1]:
        return Call(found[1], dict(_PARAMETER.findall(found[2])))
    fields = parse_arguments(found[3])
    if isinstance(fields, dict) and isinstance(fields.get("name"), str):
        return Call(fields["name"], parse_arguments(fields.get("arguments")))
    return None
