"""A small shop's agent, with the model's answers for a vet of its refund."""

import json

from memcoach import Call, Tool

TASK = "Please refund my order."
RULES = "Refund only to the card that paid for the order. Sale items are never refunded."
TOOLS = (Tool("get_order", writes=False), Tool("refund", writes=True), Tool("bash"))
LOOKUP = Call("get_order", {"id": "A-1001"}, '{"id": "A-1001", "card": "visa-4417"}')
WRONG = {"order": "A-1001", "card": "amex-9020"}
RIGHT = {"order": "A-1001", "card": "visa-4417"}
OBJECTION = "Order A-1001 was paid with visa-4417 (step 1), and refunds go only to that card."
SILENT = ("stay_silent", {})


def objection(**fields):
    return "remind", {"text": OBJECTION, "quotes": [{"step": 1, "quote": "visa-4417"}], **fields}


def recorded(*replies, task_id=1):
    """A tau-bench run: the lookup, then each reply. A reply is a list of refunds, or a question."""
    traj = [{"role": "system", "content": RULES}, {"role": "user", "content": TASK}]
    for reply in ([LOOKUP], *replies):
        if isinstance(reply, str):
            traj += [{"role": "assistant", "content": reply}, {"role": "user", "content": "Yes."}]
            continue
        calls = [c if isinstance(c, Call) else Call("refund", c, "refunded") for c in reply]
        made = [
            {
                "id": f"c{n}",
                "function": {"name": call.tool, "arguments": json.dumps(call.arguments)},
            }
            for n, call in enumerate(calls)
        ]
        traj.append({"role": "assistant", "tool_calls": made})
        traj += [
            {"role": "tool", "tool_call_id": f"c{n}", "content": call.result}
            for n, call in enumerate(calls)
        ]
    truth = {"task": {"actions": [{"name": "refund", "kwargs": RIGHT}]}}
    return {"task_id": task_id, "reward": 0.0, "info": truth, "traj": traj}


def lookups(count):
    return [[Call("get_order", {"page": page}, f"page {page}")] for page in range(count)]


def proposed(asked):
    """The proposed reply in a request's prompt, or "" if the request is no vet."""
    return asked.prompt.partition("<proposed>")[2].partition("</proposed>")[0]


def judge(asked):
    """A script that objects to the wrong card, if the lookup is in view."""
    return [objection()] if "amex" in proposed(asked) and "visa-4417" in asked.prompt else None
