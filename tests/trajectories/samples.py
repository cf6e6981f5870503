"""One small run, written in each format: `make` fails, the user speaks, the agent answers."""

import json

ERROR = "Error: nothing to build"
MAKE = {"command": "make"}

OPENAI = [
    {"role": "system", "content": "Be careful."},
    {"role": "user", "content": [{"type": "text", "text": "Build it."}]},
    {
        "role": "assistant",
        "content": "Building.",
        "tool_calls": [{"id": "a", "function": {"name": "bash", "arguments": json.dumps(MAKE)}}],
    },
    {"role": "tool", "tool_call_id": "a", "content": ERROR},
    {"role": "assistant", "content": "It failed."},
    {"role": "user", "content": "Oh."},
]
ANTHROPIC = {
    "system": [{"type": "text", "text": "Be careful."}],
    "tools": [{"name": "bash", "description": "Runs it.", "input_schema": {}}],
    "messages": [
        {"role": "user", "content": "Build it."},
        {
            "role": "assistant",
            "content": [
                {"type": "thinking", "thinking": "Hm.", "signature": "x"},
                {"type": "text", "text": "Building."},
                {"type": "tool_use", "id": "a", "name": "bash", "input": MAKE},
            ],
        },
        {
            "role": "user",
            "content": [
                {"type": "tool_result", "tool_use_id": "a", "content": ERROR, "is_error": True}
            ],
        },
        *OPENAI[4:],
    ],
}
TAU = [{"task_id": 1, "reward": 0.0, "info": {"reward_info": None}, "traj": OPENAI}]
MINI_SWE = [
    *OPENAI[:2],
    {"role": "assistant", "content": "Building.\n\n```bash\nmake\n```"},
    {"role": "user", "content": f"<returncode>2</returncode>\n<output>\n{ERROR}\n</output>"},
    {"role": "assistant", "content": "It failed."},
    {"role": "user", "content": "Send exactly one command."},
]
ATIF = {
    "schema_version": "ATIF-v1.6",
    "steps": [
        {"source": "system", "message": "Be careful."},
        {"source": "user", "message": "Build it."},
        {
            "source": "agent",
            "message": "Building.",
            "tool_calls": [{"tool_call_id": "a", "function_name": "bash", "arguments": MAKE}],
            "observation": {"results": [{"source_call_id": "a", "content": ERROR}]},
        },
        {"source": "agent", "message": "It failed."},
        {"source": "system", "message": "Performed context summarization."},
        {"source": "user", "message": "Oh."},
    ],
}


def lines(values):
    return "".join(json.dumps(value, ensure_ascii=False) + "\n" for value in values).encode()


def said(role, content, reply=None, **more):
    """A line of Claude Code's."""
    message = {"role": role, "content": content, "id": reply}
    return {"type": role, "sessionId": "s", "message": message, **more}


def use(id, **arguments):
    return [{"type": "tool_use", "id": id, "name": "bash", "input": arguments or MAKE}]


def got(id, text, is_error=None):
    return [{"type": "tool_result", "tool_use_id": id, "content": text, "is_error": is_error}]


def item(type, **fields):
    """A line of Codex's."""
    return {"type": "response_item", "payload": {"type": type, **fields}}


def spoke(role, text):
    return item("message", role=role, content=[{"type": "input_text", "text": text}])


def exchange(count, body, messages=ANTHROPIC["messages"]):
    request = ANTHROPIC | {"messages": messages[:count]}
    return {"request": {"body": request}, "response": {"body": body}}


def stream(*events):
    return "".join(f"event: {e['type']}\r\ndata: {json.dumps(e)}\r\n\r\n" for e in events)


def blocks(*parts):
    return [{"type": "text", "text": part} if isinstance(part, str) else part for part in parts]


def cursor_call(subtype, id, tool, **fields):
    call = {f"{tool}ToolCall": fields}
    ids = {"call_id": id, "model_call_id": "m"}
    return {"type": "tool_call", "subtype": subtype, "tool_call": call} | ids


def otlp_value(value):
    if isinstance(value, dict):
        return {"kvlistValue": {"values": attributes(value)}}
    if isinstance(value, list):
        return {"arrayValue": {"values": list(map(otlp_value, value))}}
    return {"intValue": str(value)} if isinstance(value, int) else {"stringValue": value}


def attributes(fields):
    return [{"key": key, "value": otlp_value(value)} for key, value in fields.items()]


def span(time, fields, trace="t", **more):
    ids = {"traceId": trace, "spanId": f"s{time}", "startTimeUnixNano": str(time)}
    return ids | {"attributes": attributes(fields)} | more


def chat_span(time, messages, trace="t", conversation="", **more):
    """The last of the messages is the reply."""
    fields = {
        "gen_ai.operation.name": "chat",
        "gen_ai.conversation.id": conversation,
        "gen_ai.system_instructions": json.dumps([{"type": "text", "content": "Be careful."}]),
        "gen_ai.input.messages": json.dumps(messages[:-1]),
        "gen_ai.output.messages": json.dumps(messages[-1:]),
    }
    return span(time, fields, trace, **more)


def export(*spans):
    return {"resourceSpans": [{"scopeSpans": [{"spans": list(spans)}]}]}


def observation(time, type, input, output, **more):
    ids = {"id": f"o{time}", "traceId": "t", "startTime": f"2026-01-01T00:00:0{time}.000Z"}
    return ids | {"type": type, "input": input, "output": output} | more


EDITOR = "<environment_details>\n# Open Tabs\nNever.md\n</environment_details>"
CLAUDE_CODE = [
    {"type": "queue-operation", "sessionId": "s"},
    said("user", "Be careful.", isMeta=True),
    said("user", "Build it."),
    said("assistant", [{"type": "text", "text": "Building."}], "m1"),
    said("assistant", use("a"), "m1"),
    said("user", got("a", f"<tool_use_error>{ERROR}</tool_use_error>", True)),
    said("assistant", [{"type": "text", "text": "It failed."}], "m2"),
    said("user", "Oh."),
]
CODEX = [
    {"type": "session_meta", "payload": {"base_instructions": {"text": "Be careful."}}},
    {"type": "event_msg", "payload": {"type": "user_message", "message": "Build it."}},
    spoke("user", "Build it."),
    item("reasoning", summary=[]),
    spoke("assistant", "Building."),
    item("function_call", name="bash", call_id="a", arguments=json.dumps(MAKE)),
    item(
        "function_call_output", call_id="a", output=f"Exit code: 2\nWall time: 1s\nOutput:\n{ERROR}"
    ),
    spoke("assistant", "It failed."),
    spoke("user", "Oh."),
]
RESPONSES = {
    "instructions": "Be careful.",
    "input": [line["payload"] for line in CODEX[2:]],
}
EXCHANGES = [
    exchange(1, ANTHROPIC["messages"][1]),
    exchange(3, {"content": [{"type": "text", "text": "It failed."}]}),
]
IN_TEXT = [
    *OPENAI[:2],
    {
        "role": "assistant",
        "content": "Building.\n<function=bash>\n<parameter=command>\nmake\n</parameter>\n",
    },
    {
        "role": "user",
        "content": f"EXECUTION RESULT of [bash]:\n{ERROR}\n[Command finished with exit code 2]",
    },
    *OPENAI[4:],
]
OPENHANDS = [
    {"id": 0, "source": "agent", "action": "system", "args": {"content": "Be careful."}},
    {"id": 1, "source": "user", "action": "message", "args": {"content": "Build it."}},
    {"id": 2, "source": "environment", "observation": "agent_state_changed"},
    {
        "id": 3,
        "source": "agent",
        "action": "run",
        "args": MAKE,
        "tool_call_metadata": {
            "tool_call_id": "a",
            "model_response": {"id": "r1", "choices": [{"message": OPENAI[2]}]},
        },
    },
    {
        "source": "agent",
        "observation": "run",
        "cause": 3,
        "content": ERROR,
        "extras": {"metadata": {"exit_code": 2}},
    },
    {"id": 5, "source": "agent", "action": "message", "args": {"content": "It failed."}},
]
SWE_AGENT = {
    "history": [OPENAI[0], {"role": "user", "content": "A demo.", "is_demo": True}, *OPENAI[1:]],
    "trajectory": [
        {"thought": "Building.\n", "action": "make\n", "observation": ERROR},
        {"response": "It failed.", "action": "", "observation": ""},
    ],
}
TAU2 = {
    "info": {"environment_info": {"domain_name": "works", "policy": "Be careful."}},
    "tasks": [
        {
            "id": "7",
            "evaluation_criteria": {
                "actions": [
                    {"name": "bash", "arguments": MAKE},
                    {"name": "reboot", "requestor": "user"},
                ]
            },
        }
    ],
    "simulations": [
        {
            "task_id": "7",
            "reward_info": {"reward": 1.0},
            "messages": [
                {"role": "user", "content": "Build it."},
                {
                    "role": "assistant",
                    "content": "Building.",
                    "tool_calls": [{"id": "a", "name": "bash", "arguments": MAKE}],
                },
                {"role": "tool", "id": "a", "content": ERROR, "error": True},
                {"role": "assistant", "content": "It failed."},
                {"role": "user", "tool_calls": [{"id": "u", "name": "reboot"}]},
                {"role": "tool", "id": "u", "content": "No power", "requestor": "user"},
                {"role": "user", "content": "Oh."},
            ],
        }
    ],
}
CLINE = {
    "system": "Be careful.",
    "messages": [
        {"role": "user", "content": blocks("<task>\nBuild it.\n</task>", EDITOR)},
        ANTHROPIC["messages"][1],
        {
            "role": "user",
            "content": blocks(
                f"[bash for 'make'] Result:\nCommand failed with exit code 2.\nOutput:\n{ERROR}",
                EDITOR,
            ),
        },
        OPENAI[4],
    ],
}
CURSOR = [
    {"role": "user", "message": {"content": blocks("<user_query>\nBuild it.\n</user_query>")}},
    {"role": "assistant", "message": {"content": blocks("Building.", *use(None, **MAKE))}},
    {"role": "assistant", "message": {"content": blocks("It failed.\n\n[REDACTED]")}},
    {"type": "turn_ended", "status": "success"},
]
CURSOR_STREAM = [
    {"type": "system", "subtype": "init", "session_id": "s"},
    {"type": "user", "session_id": "s", "message": {"content": blocks("Build it.")}},
    {"type": "assistant", "timestamp_ms": 1, "message": {"content": blocks("Buil")}},
    {"type": "assistant", "model_call_id": "m", "message": {"content": blocks("Building.")}},
    cursor_call("started", "a", "shell", args=MAKE | {"toolCallId": "a", "timeout": 9}),
    cursor_call("completed", "a", "shell", result={"failure": {"exitCode": 2, "stderr": ERROR}}),
    {"type": "assistant", "message": {"content": blocks("It failed.")}},
    {"type": "result", "subtype": "success", "result": "Building.It failed."},
]
GEMINI_RESULT = {
    "functionResponse": {
        "id": "a",
        "name": "bash",
        "response": {"output": f"Output: {ERROR}\nExit Code: 2\nProcess Group PGID: 7"},
    }
}
GEMINI = {
    "sessionId": "s",
    "projectHash": "p",
    "messages": [
        {"id": "1", "type": "user", "content": "Build it."},
        {
            "id": "2",
            "type": "gemini",
            "model": "m",
            "content": "Building.",
            "toolCalls": [{"id": "a", "name": "bash", "args": MAKE, "result": [GEMINI_RESULT]}],
        },
        {"id": "3", "type": "info", "content": "An update is ready."},
        {"id": "4", "type": "gemini", "model": "m", "content": "It failed."},
    ],
}
GEMINI_LOG = [
    {"sessionId": "s", "projectHash": "p"},
    {"id": "0", "type": "user", "content": [{"text": "<session_context>\nLinux"}]},
    {"id": "1", "type": "user", "content": [{"text": "Build it."}]},
    {"$set": {"lastUpdated": "now"}},
    {"id": "2", "type": "gemini", "model": "m", "content": "Building."},
    GEMINI["messages"][1],
    {"id": "3", "type": "user", "content": [GEMINI_RESULT]},
    GEMINI["messages"][3],
]
GEMINI_CHAT = [
    {"role": "user", "parts": [{"text": "This is the Gemini CLI. We are setting up the context."}]},
    {"role": "model", "parts": [{"text": "Got it. Thanks for the context!"}]},
    {"role": "user", "parts": [{"text": "Build it."}]},
    {
        "role": "model",
        "parts": [
            {"text": "Hm.", "thought": True},
            {"text": "Building."},
            {"functionCall": {"name": "bash", "args": MAKE}},
        ],
    },
    {"role": "user", "parts": [GEMINI_RESULT]},
    {"role": "model", "parts": [{"text": "It failed."}]},
]
GEMINI_STREAM = [
    {"type": "init", "session_id": "s"},
    {"type": "message", "role": "user", "content": "Build it."},
    {"type": "message", "role": "assistant", "content": "Buil", "delta": True},
    {"type": "message", "role": "assistant", "content": "ding.", "delta": True},
    {"type": "tool_use", "tool_name": "bash", "tool_id": "a", "parameters": MAKE},
    {"type": "tool_result", "tool_id": "a", "status": "error", "error": {"message": ERROR}},
    {"type": "message", "role": "assistant", "content": "It failed.", "delta": True},
    {"type": "result", "status": "success"},
]
GENAI = [
    {"role": "user", "parts": [{"type": "text", "content": "Build it."}]},
    {
        "role": "assistant",
        "parts": [
            {"type": "reasoning", "content": "Hm."},
            {"type": "text", "content": "Building."},
            {"type": "tool_call", "id": "a", "name": "bash", "arguments": MAKE},
        ],
    },
    {"role": "tool", "parts": [{"type": "tool_call_response", "id": "a", "response": ERROR}]},
    {"role": "assistant", "parts": [{"type": "text", "content": "It failed."}]},
]
FAILED_TOOL = span(
    2,
    {
        "gen_ai.operation.name": "execute_tool",
        "gen_ai.tool.name": "bash",
        "gen_ai.tool.call.id": "a",
    },
    status={"code": 2, "message": ERROR},
)
OTLP = [export(chat_span(3, GENAI)), export(FAILED_TOOL, chat_span(1, GENAI[:2]))]
LANGFUSE = [
    observation(3, "GENERATION", OPENAI[:4], OPENAI[4]),
    observation(2, "TOOL", MAKE, None, name="bash", level="ERROR", statusMessage=ERROR),
    observation(1, "GENERATION", {"messages": OPENAI[:2]}, OPENAI[2]),
]
# These formats do not record the system prompt.
NO_INSTRUCTIONS = {
    "cursor-stream": CURSOR_STREAM,
    "gemini": GEMINI,
    "gemini-log": GEMINI_LOG,
    "gemini-chat": GEMINI_CHAT,
    "gemini-stream": GEMINI_STREAM,
}
ALL = {
    **NO_INSTRUCTIONS,
    "cline": CLINE,
    "otlp": OTLP,
    "langfuse": LANGFUSE,
    "openai": OPENAI,
    "anthropic": ANTHROPIC,
    "tau": TAU,
    "mini-swe": MINI_SWE,
    "atif": ATIF,
    "claude-code": CLAUDE_CODE,
    "codex": CODEX,
    "responses": RESPONSES,
    "exchanges": EXCHANGES,
    "in-text": IN_TEXT,
    "openhands": OPENHANDS,
    "swe-agent": SWE_AGENT,
    "tau2": TAU2,
}
