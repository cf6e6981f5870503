"""Whatever a host does to its history, the steps seen live are those read from the whole run."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st
from msgspec.structs import replace

from memcoach.integrations._conversation.history import History, Reader, to_run
from memcoach.integrations._conversation.progress import Progress


def followed(messages, keeps):
    """`keeps(n)`: how many replies the host keeps in the request after the nth, or None for all."""
    whole = History(Reader("test", lambda _: False).read(messages))
    starts = [round.start for round in whole.rounds]
    ends = [*starts[1:], len(messages)]
    progress, steps, first = Progress(0, ""), [], 0
    progress.advance(History(whole.opening))
    for n, round in enumerate(whole.rounds):
        first = max(first, n + 1 - (keeps(n) or n + 1))
        progress.replied(round.reply)
        history = History(whole.opening + whole.messages[starts[first] : ends[n]])
        steps += progress.advance(history)
        # The retry.
        steps += progress.advance(history)
    steps += progress.flush(with_calls=True)
    # The steps as the coach takes them in, without those that only mark a compaction.
    unique = {s.key: replace(s, key=None, compacted=False) for s in steps if s.acted or s.user}
    return list(unique.values()), to_run(whole.messages).steps


@given(st.lists(st.tuples(st.sampled_from("ab"), st.none() | st.integers(1, 3)), max_size=12))
def test_cuts_and_retries_lose_no_step_and_repeat_none(plan):
    messages = [{"role": "user", "content": "Go."}]
    for n, (command, _) in enumerate(plan):
        call = {"id": f"call_{n}", "function": {"name": "bash", "arguments": command}}
        messages.append({"role": "assistant", "tool_calls": [call]})
        messages.append({"role": "tool", "tool_call_id": call["id"], "content": "ok"})
    live, read = followed(messages, lambda n: plan[n][1])
    assert live == read


@given(st.lists(st.sampled_from("ab"), max_size=12), st.integers(1, 3))
def test_a_loop_with_no_call_ids_is_seen_through_a_sliding_window(commands, window):
    messages = [{"role": "user", "content": "Go."}]
    for command in ("ls", *commands):
        messages += [{"role": "assistant", "content": command}, {"role": "user", "content": "No."}]
    live, read = followed(messages, lambda _: window)
    assert live == read


def recorded(data):
    yield from (run["traj"] for run in json.loads((data / "tau-airline/runs.json").read_text()))
    for path in sorted(data.glob("*/openai-responses/*.jsonl")):
        for log in map(json.loads, path.read_text().splitlines()):
            yield log["responses_create_params"]["input"] + log["response"]["output"]


@pytest.mark.parametrize("window", [None, 3])
def test_public_runs_give_the_same_steps_live_as_from_their_files(data, window):
    runs = [followed(messages, lambda _: window) for messages in recorded(data)]
    assert len(runs) == 109
    assert [live for live, _ in runs] == [read for _, read in runs]
