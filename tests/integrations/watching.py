"""An embedded coach that keeps what it was sent."""

from contextlib import asynccontextmanager, contextmanager

from anyio.from_thread import start_blocking_portal

from memcoach.client.coach import open_coach
from memcoach.client.sync import SyncCoach
from memcoach.settings import load_settings
from memcoach.wire.messages import Start, Step


class Got:
    """The starts and steps that the coach took in, without those that it knew by their key."""

    def __init__(self):
        self.starts, self.steps = [], []

    def __call__(self, address, arrivals, outcome):
        messages = [arrival.message for arrival in arrivals if not arrival.duplicate]
        self.starts += [message for message in messages if isinstance(message, Start)]
        self.steps += [message for message in messages if isinstance(message, Step)]

    @property
    def story(self):
        return [
            (step.agent, *(call.result for call in step.calls), *filter(None, [step.user]))
            for step in self.steps
        ]


@asynccontextmanager
async def watched(model=None):
    got = Got()
    async with open_coach(
        load_settings(), "default", remote=False, model=model, observer=got
    ) as coach:
        yield coach, got


@contextmanager
def watched_sync(model=None):
    with (
        start_blocking_portal() as portal,
        portal.wrap_async_context_manager(watched(model)) as both,
    ):
        yield SyncCoach(both[0], portal), both[1]
