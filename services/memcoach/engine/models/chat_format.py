"""A request in OpenAI's chat format. Serving sends this, and `memcoach export` writes it."""

from typing import Any

from memcoach.core.chat import Request


def messages(request: Request) -> list[Any]:
    return [
        {"role": "system", "content": request.system},
        {"role": "user", "content": request.prompt},
    ]


def tools(request: Request) -> list[Any]:
    return [
        {
            "type": "function",
            "function": {
                "name": tool.name,
                "description": tool.description,
                "parameters": tool.schema,
            },
        }
        for tool in request.tools
    ]
