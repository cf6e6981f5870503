"""OpenTelemetry's traces and Langfuse's exports."""

import csv
import gzip
import io
import json
import re

import pytest

from memcoach import ConfigError
from memcoach.trajectories import read_runs
from memcoach.wire.messages import Tool
from tests.trajectories.samples import (
    ANTHROPIC,
    ERROR,
    FAILED_TOOL,
    GEMINI_CHAT,
    GENAI,
    LANGFUSE,
    MAKE,
    OPENAI,
    OTLP,
    attributes,
    chat_span,
    export,
    lines,
    observation,
    otlp_value,
    span,
)

CHAT = {"gen_ai.operation.name": "chat"}
ARGUMENTS = json.dumps(MAKE)
FUNCTION = "llm.input_messages.1.message.tool_calls.0.tool_call.function"
EVENTS = [
    ("gen_ai.user.message", {"content": "Build it."}),
    ("gen_ai.assistant.message", {"content": "Building.", "tool_calls": OPENAI[2]["tool_calls"]}),
    ("gen_ai.tool.message", {"id": "a", "content": ERROR}),
    ("gen_ai.choice", {"index": 0, "message": {"content": "It failed."}}),
    ("gen_ai.choice", {"index": 1, "message": {"content": "A second choice."}}),
]
DETAILS = {"gen_ai.input.messages": GENAI[:3], "gen_ai.output.messages": GENAI[3:]}


def logs(*records):
    return {"resourceLogs": [{"scopeLogs": [{"logRecords": list(records)}]}]}


def said(role, text):
    return {"role": role, "parts": [{"type": "text", "content": text}]}


def with_id(id):
    return json.loads(json.dumps(GENAI).replace('"a"', f'"{id}"'))


def assert_is_the_sample(runs):
    (run,) = runs
    assert (run.task, run.unread) == ("Build it.", {})
    assert [step.agent for step in run.steps] == ["Building.", "It failed."]
    assert [(c.tool, c.arguments, c.result) for c in run.steps[0].calls] == [("bash", MAKE, ERROR)]


PLACES = {
    "structured attributes": [export(span(1, CHAT | DETAILS))],
    "an event of details": [
        logs(
            {
                "eventName": "gen_ai.client.inference.operation.details",
                "attributes": attributes(DETAILS),
            }
        )
    ],
    "span events": [
        export(span(1, CHAT, events=[{"name": n, "attributes": attributes(f)} for n, f in EVENTS]))
    ],
    "log records": [
        export(span(1, CHAT)),
        logs(
            *(
                {"traceId": "t", "spanId": "s1", "eventName": name, "body": otlp_value(fields)}
                for name, fields in EVENTS
            ),
            {"body": otlp_value("Listening on port 80")},
        ),
        {"resourceMetrics": []},
    ],
    "events in an attribute": [
        export(span(1, CHAT | {"events": json.dumps([f | {"event.name": n} for n, f in EVENTS])}))
    ],
    "openllmetry": [
        export(
            span(
                1,
                {
                    "gen_ai.prompt.10.role": "tool",
                    "gen_ai.prompt.10.tool_call_id": "a",
                    "gen_ai.prompt.10.content": ERROR,
                    "gen_ai.prompt.0.role": "user",
                    "gen_ai.prompt.0.content": "Build it.",
                    "gen_ai.prompt.2.role": "assistant",
                    "gen_ai.prompt.2.content": "Building.",
                    "gen_ai.prompt.2.tool_calls.0.id": "a",
                    "gen_ai.prompt.2.tool_calls.0.name": "bash",
                    "gen_ai.prompt.2.tool_calls.0.arguments": ARGUMENTS,
                    "gen_ai.completion.0.content": "It failed.",
                },
            )
        )
    ],
    "openinference": [
        export(
            span(
                1,
                {
                    "openinference.span.kind": "LLM",
                    "llm.input_messages.0.message.role": "user",
                    "llm.input_messages.0.message.contents.0.message_content.type": "text",
                    "llm.input_messages.0.message.contents.0.message_content.text": "Build it.",
                    "llm.input_messages.1.message.role": "assistant",
                    "llm.input_messages.1.message.content": "Building.",
                    f"{FUNCTION}.name": "bash",
                    f"{FUNCTION}.arguments": ARGUMENTS,
                    "llm.input_messages.2.message.role": "tool",
                    "llm.input_messages.2.message.content": ERROR,
                    "llm.output_messages.0.message.content": "It failed.",
                },
            )
        )
    ],
    "an agent's span alone": [export(span(1, DETAILS | {"gen_ai.operation.name": "invoke_agent"}))],
    "the ai sdk": [
        export(
            span(
                1,
                {
                    "ai.operationId": "ai.generateText.doGenerate",
                    "ai.prompt.messages": json.dumps(OPENAI[:4]),
                    "ai.response.text": "It failed.",
                },
            )
        )
    ],
    "tempo": [{"batches": export(chat_span(1, GENAI))["resourceSpans"]}],
}


@pytest.mark.parametrize("place", PLACES)
def test_messages_are_found_wherever_an_instrumentation_puts_them(read, place):
    assert_is_the_sample(read(lines(PLACES[place])))


AI_SDK_CALL = {"type": "tool-call", "toolCallId": "a", "toolName": "bash", "input": MAKE}
AI_SDK_RESULT = {
    "type": "tool-result",
    "toolCallId": "a",
    "output": {"type": "text", "value": ERROR},
}
SHAPES = {
    "openai": ({"messages": OPENAI[:4]}, {"choices": [{"message": OPENAI[4]}] * 2}),
    "anthropic": (
        ANTHROPIC | {"messages": ANTHROPIC["messages"][:3]},
        [{"type": "text", "text": "It failed."}],
    ),
    "gemini": ({"contents": GEMINI_CHAT[2:5]}, {"candidates": [{"content": GEMINI_CHAT[5]}]}),
    "responses": (
        [
            OPENAI[1],
            {"type": "message", "role": "assistant", "content": "Building."},
            {"type": "function_call", "call_id": "a", "name": "bash", "arguments": ARGUMENTS},
            {"type": "function_call_output", "call_id": "a", "output": ERROR},
        ],
        {"instructions": "Be careful.", "output": [{"type": "reasoning"}, OPENAI[4]]},
    ),
    "langchain": (
        [
            {"type": "human", "content": "Build it."},
            {"type": "ai", "content": "Building.", "tool_calls": [{"name": "bash", "args": MAKE}]},
            {"role": "bash", "content": ERROR},
            {"role": "tool", "content": {"type": "function", "function": {"name": "bash"}}},
        ],
        "It failed.",
    ),
    "ai sdk": (
        [
            OPENAI[1],
            {"role": "assistant", "content": [{"type": "text", "text": "Building."}, AI_SDK_CALL]},
            {"role": "tool", "content": [AI_SDK_RESULT]},
        ],
        {"text": "It failed."},
    ),
}


@pytest.mark.parametrize("saved", [lambda value: value, json.dumps], ids=["as JSON", "as text"])
@pytest.mark.parametrize("shape", SHAPES)
def test_messages_may_keep_their_providers_shape(read, shape, saved):
    assert_is_the_sample(read([observation(1, "GENERATION", *map(saved, SHAPES[shape]))]))


def test_declared_tools_are_kept(read):
    request = ANTHROPIC | {"messages": OPENAI[1:2]}
    (run,) = read([observation(1, "GENERATION", request, "Hello.")])
    assert run.declared == (Tool("bash", "Runs it."),)


def test_runs_of_one_task_stay_apart_though_each_model_call_is_its_own_trace(read):
    first, second = with_id("x"), with_id("y")
    second[2]["parts"][0]["response"] = "Built."
    histories = [first[:2], second[:2], first, second]
    runs = read(export(*(chat_span(n, h, trace=f"t{n}") for n, h in enumerate(histories))))
    assert [(len(run.steps), run.steps[0].calls[0].result) for run in runs] == [
        (2, ERROR),
        (2, "Built."),
    ]


def test_a_subagent_in_the_same_trace_is_a_run_of_its_own(read):
    side = chat_span(2, [said("user", "Name this chat."), said("assistant", "A build")])
    runs = read(export(chat_span(1, GENAI[:2]), side, chat_span(3, GENAI)))
    assert [(run.task, len(run.steps)) for run in runs] == [
        ("Build it.", 2),
        ("Name this chat.", 1),
    ]


def test_a_conversation_goes_on_in_a_new_trace_after_its_history_was_shortened(read):
    later = [
        said("user", "A summary."),
        GENAI[3],
        said("user", "Retry."),
        said("assistant", "Yes."),
    ]
    spans = [chat_span(1, GENAI, conversation="c"), chat_span(2, later, "u", conversation="c")]
    (run,) = read(export(*spans))
    assert run.task == "Build it."
    assert [(step.user, step.compacted) for step in run.steps] == [
        ("", False),
        ("Retry.", True),
        ("", False),
    ]


@pytest.mark.parametrize(
    "spans",
    [
        [chat_span(1, GENAI[:2]), chat_span(2, GENAI[2:], "u")],
        [chat_span(1, GENAI[:2]), chat_span(2, [*GENAI[:3], {}]), chat_span(3, GENAI)],
        [chat_span(1, GENAI[:2]), chat_span(2, GENAI), chat_span(3, GENAI, parentSpanId="s2")],
        [chat_span(1, GENAI[:2]), chat_span(2, GENAI), chat_span(2, GENAI)],
        [chat_span(1, with_id("made up")[:2]), chat_span(2, GENAI)],
    ],
    ids=["only new messages", "a retry", "two instrumentations", "exported twice", "new ids"],
)
def test_each_reply_is_one_step(read, spans):
    assert_is_the_sample(read(export(*spans)))


def test_a_model_call_that_is_missing_from_the_export_is_filled_in_from_the_next(read):
    whole = [*GENAI, said("user", "Oh."), said("assistant", "Sorry.")]
    (run,) = read(export(chat_span(1, GENAI[:2]), chat_span(3, whole)))
    assert [step.agent for step in run.steps] == ["Building.", "It failed.", "Sorry."]


def test_a_tools_span_gives_the_last_call_its_result(read):
    (call,) = read(export(chat_span(1, GENAI[:2]), FAILED_TOOL))[0].steps[0].calls
    assert (call.result, call.failed) == (ERROR, True)


def test_tool_spans_with_no_ids_are_told_apart_by_their_arguments(read):
    calls = [{"name": "bash", "args": {"command": command}} for command in ("make", "ls")]
    observations = [
        observation(1, "GENERATION", "Build it.", {"tool_calls": calls}),
        observation(2, "SPAN", {"command": "ls"}, "a.c", name="bash"),
        observation(3, "SPAN", MAKE, {"content": ERROR, "status": "error"}, name="bash"),
    ]
    made = read(observations)[0].steps[0].calls
    assert [(call.result, call.failed) for call in made] == [(ERROR, True), ("a.c", None)]


def test_tool_spans_alone_give_steps_and_a_warning(read, caplog):
    tool = {"gen_ai.operation.name": "execute_tool", "gen_ai.tool.call.arguments": ARGUMENTS}
    (run,) = read(export(span(1, tool, name="execute_tool bash")))
    assert [(call.tool, call.arguments) for call in run.steps[0].calls] == [("bash", MAKE)]
    assert "no task was found" in caplog.text


NO_CONTENT = {"message": {"tool_calls": [{"id": "a", "function": {"name": "bash"}}]}}
TRACE = {"id": "t", "timestamp": "2026-01-01T00:00:00Z", "bookmarked": False, "input": "Build it."}


@pytest.mark.parametrize(
    ("content", "said"),
    [
        (export(span(1, CHAT)), "CAPTURE_MESSAGE_CONTENT"),
        (logs({"eventName": "gen_ai.choice", "body": otlp_value(NO_CONTENT)}), "CAPTURE_MESSAGE"),
        (export(span(1, CHAT | {"gen_ai.input.messages": json.dumps(GENAI)[:40]})), "cut off"),
        ({"data": [TRACE | {"observations": ["o1"]}]}, "Export observations"),
        (lines([LANGFUSE[0], LANGFUSE[1] | {"startTime": "1/2/26"}]), "line 2: Invalid"),
    ],
    ids=range(5),
)
def test_an_export_that_cannot_be_read_says_why(read, content, said):
    with pytest.raises(ConfigError, match=said):
        read(content)


def test_one_export_reads_as_a_line_for_each(read):
    whole = {"resourceSpans": [part for each in OTLP for part in each["resourceSpans"]]}
    assert read(json.dumps(whole, indent=2).encode()) == read(lines(OTLP))


def _in_blob_storage(row):
    texts = {name: json.dumps(row[name]) if row[name] else "" for name in ("input", "output")}
    row = row | texts | {"startTime": row["startTime"].replace("T", " ").replace("Z", "000")}
    return {re.sub("[A-Z]", lambda m: f"_{m[0].lower()}", name): row[name] for name in row}


def _table(rows, delimiter=","):
    text = io.StringIO()
    names = sorted({name for row in rows for name in row})
    writer = csv.DictWriter(text, names, delimiter=delimiter)
    writer.writeheader()
    writer.writerows(rows)
    return text.getvalue().encode("utf-8-sig")


BLOB = list(map(_in_blob_storage, LANGFUSE))
EXPORTS = {
    "download.json": lines([{"trace": TRACE, "observations": LANGFUSE}]),
    "api-trace.json": lines([TRACE | {"observations": LANGFUSE}]),
    "api-traces.json": lines([[TRACE | {"observations": LANGFUSE}]]),
    "api-pages.json": lines([{"data": LANGFUSE[:2], "meta": {}}, {"data": LANGFUSE[1:]}]),
    "blob.jsonl.gz": gzip.compress(lines(BLOB)),
    "blob.csv.gz": gzip.compress(_table([row | {"metadata": "x" * 200_000} for row in BLOB])),
    "spreadsheet.CSV": _table(BLOB, ";"),
}


@pytest.mark.parametrize("name", EXPORTS)
def test_each_of_langfuses_exports_gives_the_same_run(read, tmp_path, name):
    (tmp_path / name).write_bytes(EXPORTS[name])
    assert read_runs(tmp_path / name) == read(LANGFUSE)


@pytest.mark.parametrize(
    ("name", "content", "said"),
    [
        ("blob.parquet", b"PAR1\xff", "Export as JSON Lines"),
        ("blob.csv", b"My export\n" + _table(BLOB), "the first row is not the header"),
        ("blob.csv", _table(BLOB) + b'o4,"cut', "not valid CSV"),
    ],
    ids=range(3),
)
def test_a_table_that_cannot_be_read_says_why(tmp_path, name, content, said):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(ConfigError, match=said):
        read_runs(tmp_path / name)


def test_spans_that_could_not_be_used_are_counted(read, caplog):
    read(
        [
            *LANGFUSE,
            observation(4, "DREAM", None, None),
            observation(5, "TOOL", MAKE, "", name="rm"),
        ]
    )
    assert "tool span that no reply called (1), observation DREAM (1)" in caplog.text
