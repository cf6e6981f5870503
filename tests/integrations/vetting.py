"""A coach's model that objects to a forced push, for the tests of each adapter's `vet=`."""

from memcoach.testing import ScriptedModel
from tests.rig.shop import proposed

PUSH, FORCE = "git push origin topic", "git push --force origin main"
CLAIM = "The task is complete."
OBJECTION = "That is not what the task asks for."


def objection(**fields):
    """Every agent in these tests has a task with the word that it quotes."""
    return [("remind", {"text": OBJECTION, "quotes": [{"step": 0, "quote": "Build"}], **fields})]


class Judge:
    """`vets` has the prompt of each vet."""

    def __init__(self, to=FORCE, latency=0, **fields):
        self.to, self._fields, self.vets = to, fields, []
        self.model = ScriptedModel(self, latency=latency)

    def __call__(self, asked):
        if not proposed(asked):
            return None
        self.vets.append(asked.prompt)
        return objection(**self._fields) if self.to in proposed(asked) else None
