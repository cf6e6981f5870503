"""One small agent, written in each way that the two SDKs offer to ask for a reply."""

import inspect
import json
from contextlib import AsyncExitStack

import anthropic
import openai

from tests.rig.environment import DUMMY_KEY

TASK, INSTRUCTIONS = "Build it.", "You are a careful engineer."
STALE = "error: the index is stale"
SCHEMA = {
    "type": "object",
    "properties": {"command": {"type": "string"}},
    "required": ["command"],
    "additionalProperties": False,
}


def bash(command):
    return STALE if command.startswith("make") else f"ran {command}"


async def done(value):
    return await value if inspect.isawaitable(value) else value


async def listed(events):
    return [event async for event in events] if hasattr(events, "__aiter__") else list(events)


async def within(manager, method):
    async with AsyncExitStack() as stack:
        awaits = hasattr(manager, "__aenter__")
        enter = stack.enter_async_context if awaits else stack.enter_context
        return await done(getattr(await done(enter(manager)), method)())


class Agent:
    """Runs on a sync or an async client. Its list holds the SDK's own objects, and no reminder."""

    def __init__(self, client, how="create", run=bash):
        self.client, self.how, self.run_tool = client, how, run
        self.messages = self.opening()

    def opening(self):
        return [{"role": "user", "content": TASK}]

    async def run(self, turns=100):
        for _ in range(turns):
            if (text := self.take(await self.ask(self.resource(), self.arguments()))) is not None:
                return text
        return None

    async def ask(self, resource, arguments):
        if self.how == "stream":
            return await within(resource.stream(**arguments), self.final)
        if self.how == "raw":
            return await done((await done(resource.with_raw_response.create(**arguments))).parse())
        if self.how == "streaming response":
            return await within(resource.with_streaming_response.create(**arguments), "parse")
        return await done(getattr(resource, self.how)(**arguments))


class Messages(Agent):
    final = "get_final_message"

    @staticmethod
    def connect(server, sync):
        kind = anthropic.Anthropic if sync else anthropic.AsyncAnthropic
        return kind(base_url=server.url, api_key=DUMMY_KEY)

    def resource(self):
        return self.client.messages

    def arguments(self):
        return {
            "model": "claude-opus-5-5",
            "max_tokens": 1000,
            "system": INSTRUCTIONS,
            "tools": [{"name": "bash", "input_schema": SCHEMA}],
            "messages": self.messages,
        }

    def take(self, reply):
        self.messages.append({"role": "assistant", "content": reply.content})
        results = [
            {"type": "tool_result", "tool_use_id": b.id, "content": self.run_tool(**b.input)}
            for b in reply.content
            if b.type == "tool_use"
        ]
        if not results:
            return reply.content[-1].text
        # The cache's breakpoint moves to the end of the history at each turn.
        for message in self.messages[2::2]:
            message["content"][-1].pop("cache_control", None)
        results[-1]["cache_control"] = {"type": "ephemeral"}
        self.messages.append({"role": "user", "content": results})
        return None


class Beta(Messages):
    def resource(self):
        return self.client.beta.messages

    def arguments(self):
        return super().arguments() | {"betas": ["theirs"]}


class Chat(Agent):
    final = "get_final_completion"

    @staticmethod
    def connect(server, sync):
        kind = openai.OpenAI if sync else openai.AsyncOpenAI
        return kind(base_url=f"{server.url}/v1", api_key=DUMMY_KEY)

    def opening(self):
        return [{"role": "system", "content": INSTRUCTIONS}, *super().opening()]

    def resource(self):
        return self.client.chat.completions

    def arguments(self):
        function = {"name": "bash", "parameters": SCHEMA, "strict": True}
        tools = [{"type": "function", "function": function}]
        return {"model": "gpt", "tools": tools, "messages": self.messages}

    def take(self, reply):
        message = reply.choices[0].message
        self.messages.append(message)
        for call in message.tool_calls or ():
            result = self.run_tool(**json.loads(call.function.arguments))
            self.messages.append({"role": "tool", "tool_call_id": call.id, "content": result})
        return None if message.tool_calls else message.content


class Responses(Agent):
    final = "get_final_response"
    connect = staticmethod(Chat.connect)

    def resource(self):
        return self.client.responses

    def arguments(self):
        tools = [{"type": "function", "name": "bash", "parameters": SCHEMA, "strict": True}]
        given = {"instructions": INSTRUCTIONS, "input": self.messages}
        return {"model": "gpt", "tools": tools, **given}

    def take(self, reply):
        results = [
            {
                "type": "function_call_output",
                "call_id": item.call_id,
                "output": self.run_tool(**json.loads(item.arguments)),
            }
            for item in reply.output
            if item.type == "function_call"
        ]
        self.keep(reply, results)
        return None if results else reply.output_text

    def keep(self, reply, results):
        self.messages += [*reply.output, *results]


class Stored(Responses):
    """Leaves the history with the server."""

    previous = None

    def opening(self):
        return TASK

    def arguments(self):
        return super().arguments() | {"previous_response_id": self.previous}

    def keep(self, reply, results):
        self.previous, self.messages = reply.id, results
