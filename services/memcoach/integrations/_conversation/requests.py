"""A model call as an adapter describes it to the tracker, and what it says of the agent."""

from collections.abc import Iterable, Iterator, Mapping
from typing import NamedTuple

from memcoach.client.values import ToolLike, wire_tools
from memcoach.errors import ConfigError
from memcoach.integrations._conversation.history import History, to_run
from memcoach.trajectories.run import joined
from memcoach.trajectories.steps import content_text
from memcoach.trajectories.unread import note_unread
from memcoach.wire.messages import Start


class Request(NamedTuple):
    """`continues` names the history that the server holds, if `messages` only adds to one."""

    messages: Iterable[object]
    instructions: object = None
    tools: Iterable[ToolLike] = ()
    continues: str = ""


class Reply(NamedTuple):
    """`name` is the id that a later request gives as `continues`."""

    messages: Iterable[object]
    name: str = ""


def to_start(request: Request, history: History, host: str) -> Start:
    opening = to_run(history.opening)
    # An agent that greets first learns its task from the answer.
    task = opening.task or to_run(history.messages[: len(history.opening) + 2]).task
    instructions = joined(content_text(request.instructions), opening.instructions)
    try:
        tools = wire_tools(_flattened(request.tools))
    except ConfigError:
        # The coach arms cues only on listed tools, so a partial list is worse than none.
        note_unread(host, "tool definition with no name")
        tools = ()
    return Start(task=task, instructions=instructions, tools=tools)


def _flattened(tools: Iterable[ToolLike]) -> Iterator[ToolLike]:
    """Flattens the tools that OpenAI nests: those of a namespace, and a chat's custom tool."""
    for tool in tools:
        match tool:
            case {"type": "namespace", "tools": list(inner)}:
                yield from inner
            case {"type": "custom", "custom": Mapping() as inner}:
                yield inner
            case _:
                yield tool
