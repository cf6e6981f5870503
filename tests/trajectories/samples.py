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
ALL = {"openai": OPENAI, "anthropic": ANTHROPIC, "tau": TAU, "mini-swe": MINI_SWE, "atif": ATIF}
