"""A small shop's agent, with the model's answers for a vet of its refund."""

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


def proposed(asked):
    """The proposed reply in a request's prompt, or "" if the request is no vet."""
    return asked.prompt.partition("<proposed>")[2].partition("</proposed>")[0]


def judge(asked):
    """A script that objects to the wrong card, if the lookup is in view."""
    return [objection()] if "amex" in proposed(asked) and "visa-4417" in asked.prompt else None
