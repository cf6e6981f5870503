from memcoach.server.proxy.replies import with_usage_of
from memcoach.trajectories.streams import events_in
from tests.rig.scripts import named_events


def test_usage_adds_up_where_the_last_event_gives_only_the_output():
    def stream(opening, output):
        start = {"type": "message_start", "message": {"usage": opening | {"output_tokens": 1}}}
        end = {"type": "message_delta", "usage": {"input_tokens": None, "output_tokens": output}}
        return named_events([start, end]).replace("\n", "\r\n").encode()

    held = stream({"input_tokens": 10, "cache_creation": {"5m": 7}, "service_tier": "a"}, 20)
    both = with_usage_of(held, stream({"input_tokens": 3, "service_tier": "b"}, 5))
    start, end = events_in(both.decode())
    usage = start["message"]["usage"]
    assert (usage["input_tokens"], usage["cache_creation"], usage["service_tier"]) == (
        13,
        {"5m": 7},
        "b",
    )
    assert end["usage"] == {"input_tokens": None, "output_tokens": 25}
