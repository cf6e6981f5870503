"""Today's worker answers what a release's SDK sent, in a form that this SDK can read."""

import json
from collections import defaultdict
from functools import partial

import jsonschema
import nats

from tests.releases.dump import read_lines
from tests.rig.waiting import publisher, until


def validate(release, answer):
    """A type of answer that the release did not know has no schema, and so fails."""
    jsonschema.validate(answer, json.loads((release / f"{answer['type']}.schema.json").read_text()))


def answer_to(message, answers):
    """The first that the SDK would take for the answer to this message."""
    for answer in answers:
        if message["type"] == "query":
            if answer.get("asked") == message["writer"]:
                return answer
        elif answer.get("writers", {}).get(message["writer"], 0) >= message["seq"]:
            return answer
    return None


def meaning(message, verdict):
    """What the SDK acts on, apart from what the coach chose to say."""
    facts = {name: verdict.get(name) for name in ("through", "muted", "degraded", "writes")}
    facts |= {"warns": verdict.get("warns", True), "recap": "recap" in verdict}
    # The SDK hashes a proposed call by itself, and looks for it among these.
    facts["failures"] = [failure["id"] for failure in verdict.get("failures", ())]
    if message.get("compacted"):
        facts["may show a reminder"] = "reminder" in verdict and verdict.get("holder")
    return facts


async def test_each_message_is_answered_as_it_was(release, upgraded):
    recorded, then, now = (
        read_lines(release / "messages.jsonl"),
        defaultdict(list),
        defaultdict(list),
    )
    for line in recorded:
        then[line["subject"]].append(json.loads(line["data"]))

    async def keep(message):
        now[message.subject].append(json.loads(message.data))

    async with await nats.connect(upgraded.url) as client:
        for subject in filter(lambda subject: ".replies." in subject, then):
            await client.subscribe(subject, cb=keep)
        for line in filter(lambda line: ".replies." not in line["subject"], recorded):
            subject, data, message = line["subject"], line["data"], json.loads(line["data"])
            await client.publish(subject, data.encode(), line["reply"], line["headers"])
            # The SDK never waits for the answer to a receipt.
            if message["type"] != "receipt":
                replies = f"memcoach.v1.replies.{subject.split('.', 3)[3]}"
                today = await until(partial(answer_to, message, now[replies]))
                old = answer_to(message, then[replies])
                assert meaning(message, today) == meaning(message, old), line
    for answers in now.values():
        for answer in answers:
            validate(release, answer)


async def test_a_refusal_is_readable(release, upgraded):
    async with publisher(upgraded, "refused") as sender:
        await sender.send(type="step", writer="w", seq=1, agent=5)
        answer = await sender.reply()
    validate(release, answer)
    assert (answer["type"], answer["code"]) == ("error", "malformed")
