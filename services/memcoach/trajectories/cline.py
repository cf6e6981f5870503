"""Cline's `api_conversation_history.json`, and the `*.messages.json` of its CLI and SDK.

Both hold Anthropic messages, but a user message is seldom the user's. Its blocks are results,
Cline's notes to the model, or the user's words inside a tag. Roo Code, a fork, writes the same.
"""

import re
from collections.abc import Iterator
from typing import Any

from msgspec import Struct, ValidationError
from msgspec.structs import replace

from memcoach.trajectories import chat, results
from memcoach.trajectories.run import Run, Unreadable, convert, joined
from memcoach.trajectories.steps import RunBuilder, content_text, parse_arguments, unread_parts
from memcoach.wire.messages import Call
from memcoach.wire.text import as_text

# With these tools the agent only talks to the user. Each names the argument that holds its words.
_SPEECH = {
    "act_mode_respond": "response", "ask_followup_question": "question", "ask_question": "question",
    "attempt_completion": "result", "plan_mode_respond": "response", "submit_and_exit": "summary",
}  # fmt: skip
_SUMMARIES = {"condense", "summarize_task"}
# A model without tool calling writes one of these as a tag, with a tag inside for each argument.
_TOOLS = {
    *_SPEECH, *_SUMMARIES, "access_mcp_resource", "apply_diff", "apply_patch", "browser_action",
    "codebase_search", "execute_command", "generate_explanation", "insert_content",
    "list_code_definition_names", "list_files", "load_mcp_documentation", "new_rule", "new_task",
    "read_file", "replace_in_file", "report_bug", "search_and_replace", "search_files",
    "switch_mode", "update_todo_list", "use_mcp_tool", "use_skill", "use_subagents", "web_fetch",
    "web_search", "write_to_file",
}  # fmt: skip
_WRITTEN = re.compile(
    rf"<thinking>.*?(?:</thinking>|\Z)|<({'|'.join(sorted(_TOOLS))})>(?=\s*<)(.*?)(?:</\1>|\Z)",
    re.S,
)
# A file's content may hold tags itself, so it runs to the last closing one.
_ARGUMENT = re.compile(r"<(content|diff)>(.*)</\1>|<(\w+)>(.*?)(?:</\3>|\Z)", re.S)
# These change from call to call, and would make a repeat look new.
_NOT_ARGUMENTS = ("requires_approval", "task_progress")

_USERS_WORDS = re.compile(
    r"<(task|feedback|answer|user_message|user_input)(?: [^>\n]{0,100})?>(.*?)(?:</\1>|\Z)", re.S
)
# Only these results hold the user's words. In any other, such a tag is part of a file or an output.
_FEEDBACK = re.compile(r"The user (?:denied|provided|has provided)|Command is still running")
_NOTE = re.compile(
    r"\s*(?:<explicit_instructions|# task_progress|# TODO LIST|# Todo List|\[NOTE\]|\[SYSTEM\]"
    r"|\[TASK RESUMPTION\]|\(The user did not provide|Files attached by the user)"
)
# What Cline puts before the user's words, or beside them.
_LEAD_IN = re.compile(r"The user (?:has )?provided |\[image\]\Z")
_MODE_NOTICE = re.compile(r"<mode_notice>[^<]*</mode_notice>")
_EXITED = re.compile(r"\A\[Command exited with code -?\d+\]\s*(?:\[stderr\]\n)?")
_REJECTED = "[ERROR] You did not use a tool"


class _Operation(Struct):
    """The SDK's tools take several commands or paths at once, and give one of these for each."""

    query: str
    success: bool
    result: Any = None
    error: str | None = None


def recognises(document: Any) -> bool:
    messages = document.get("messages") if isinstance(document, dict) else document
    if not isinstance(messages, list):
        return False
    if isinstance(document, dict) and {"sessionId", "updated_at"} <= document.keys():
        return True
    return any(map(_is_screen_message, messages[:1])) or any(
        text.startswith(("<environment_details>", "<user_input mode="))
        or results.CLINE_HEADER.match(text)
        for message in messages[:6]
        if chat.is_message(message) and message["role"] == "user"
        for text in _texts(message.get("content"))
    )


def read(document: Any) -> list[Run]:
    if isinstance(document, list) and _is_screen_message(document[0]):
        raise Unreadable(
            "this is what Cline shows on screen. Use the api_conversation_history.json beside it"
        )
    reader = _Reader()
    if isinstance(document, dict):
        reader.builder.system(as_text(document.get("system_prompt")))
    messages, tools = chat.messages_and_tools(document)
    for message in messages:
        reader.add(message)
    run = reader.builder.run
    run.declared = tools
    run.steps = [
        replace(step, calls=tuple(part for call in step.calls for part in _operations(call)))
        for step in run.steps
    ]
    return [run]


class _Reader:
    def __init__(self) -> None:
        self.builder = RunBuilder()
        # The tool of each call in the last reply that only spoke or summarised, by the call's id.
        self._not_calls: dict[str | None, str] = {}

    def add(self, message: chat.Message) -> None:
        turn = chat.to_turn(message)
        if turn.role == "agent":
            self._reply(turn.text, turn.calls)
        elif turn.role == "system":
            self.builder.system(turn.text)
        else:
            for result in turn.results:
                self._result(result.call_id, result.text, result.failed)
            for text in _blocks(message.content) if message.role == "user" else ():
                self._block(text)
        for kind in unread_parts(message.content):
            self.builder.unread(kind)

    def _reply(self, text: str, native: tuple[Call, ...]) -> None:
        made = native or tuple(_written(found) for found in _WRITTEN.finditer(text) if found[1])
        said, calls, self._not_calls = _WRITTEN.sub("", text).strip(), [], {}
        for call in made:
            arguments = call.arguments if isinstance(call.arguments, dict) else {}
            if call.tool in _SPEECH or call.tool in _SUMMARIES:
                said = joined(said, as_text(arguments.get(_SPEECH.get(call.tool))))
                self._not_calls[call.id] = call.tool
            else:
                kept = {k: v for k, v in arguments.items() if k not in _NOT_ARGUMENTS}
                calls.append(replace(call, arguments=kept) if arguments else call)
        self.builder.reply(said, calls)
        self.builder.amend(compacted=any(call.tool in _SUMMARIES for call in made))

    def _block(self, text: str) -> None:
        steps = self.builder.run.steps
        if _NOTE.match(text):
            # Older releases put the user's new message inside the note that resumes a task.
            self._users_words(text if text.startswith("[TASK RESUMPTION]") else "")
        elif steps and text.startswith(_REJECTED):
            self.builder.amend(observation=text.partition("\n")[0], failed=True)
        elif steps and (results.CLINE_HEADER.match(text) or results.CLINE_DENIAL.match(text)):
            self._result(None, text)
        elif _USERS_WORDS.search(text):
            self._users_words(text)
        elif self._waiting() and results.CLINE_EXIT.match(text):
            # A result that comes with an image has no header.
            self._result(None, text)
        elif not _LEAD_IN.match(text):
            self.builder.user(text)

    def _result(self, call_id: str | None, text: str, failed: bool | None = None) -> None:
        header = results.CLINE_HEADER.match(text)
        body = text[header.end() :] if header else text
        answers_speech = header[1] in (*_SPEECH, *_SUMMARIES) if header else False
        if answers_speech or (call_id and call_id in self._not_calls):
            # The SDK gives the user's answer with no header and no tag.
            asked = self._not_calls.get(call_id, "").startswith("ask_")
            return self._users_words(body, or_all=asked and not header)
        if _FEEDBACK.match(body):
            self._users_words(body)
        # The SDK's `is_error` is false even after a failed command, so only true is believed.
        self.builder.result(call_id, body, failed or None)
        return None

    def _users_words(self, text: str, *, or_all: bool = False) -> None:
        tagged = [found[2] for found in _USERS_WORDS.finditer(text)]
        for words in tagged or ([text] if or_all else []):
            self.builder.user(_MODE_NOTICE.sub("", words).strip())

    def _waiting(self) -> bool:
        steps = self.builder.run.steps
        return bool(steps) and any(call.result is None for call in steps[-1].calls)


def _is_screen_message(value: Any) -> bool:
    return isinstance(value, dict) and "ts" in value and value.get("type") in ("say", "ask")


def _texts(content: Any) -> list[str]:
    parts = content if isinstance(content, list) else [content]
    return [text for part in parts if (text := content_text([part]))]


def _blocks(content: Any) -> Iterator[str]:
    """Older releases put a result's header and its text in two blocks, which are joined here."""
    texts = map(_without_details, _texts(content))
    for text in texts:
        header = results.CLINE_HEADER.fullmatch(text)
        yield f"{text.rstrip()}\n{next(texts, '')}" if header else text


def _without_details(text: str) -> str:
    """Cline ends each message with a description of the editor."""
    ends = text.rstrip().endswith("</environment_details>")
    return text.rpartition("<environment_details>")[0].rstrip() if ends else text


def _written(found: re.Match[str]) -> Call:
    pairs = (
        (argument[1], argument[2]) if argument[1] else (argument[3], argument[4])
        for argument in _ARGUMENT.finditer(found[2])
    )
    return Call(found[1], {name: value.strip() for name, value in pairs})


def _operations(call: Call) -> list[Call]:
    """A call of the SDK's, with how each of its operations ended. Each command becomes a call."""
    text = call.result or ""
    listed = (
        [*map(parse_arguments, text.split("\n"))] if text[:2] == '{"' else parse_arguments(text)
    )
    try:
        operations = convert(listed, list[_Operation], strict=True)
    except ValidationError:
        return [call]
    outputs = [
        _EXITED.sub("", content_text(each.result)) or each.error or "" for each in operations
    ]
    if call.tool != "run_commands" or not operations:
        failed = not all(each.success for each in operations)
        return [replace(call, result=joined(*outputs), failed=failed)]
    # The extension's name for the same tool, which takes one command.
    return [
        Call("execute_command", {"command": each.query}, output, not each.success, call.id)
        for each, output in zip(operations, outputs, strict=True)
    ]
