from msgspec.structs import asdict

from memcoach.core.chat import Block, Request
from memcoach.core.policies import BUILT_IN
from memcoach.core.policies.with_model import ModelPolicy
from memcoach.settings import load_settings
from tests.rig.driver import Driver, bad, idle


class OnFailure(ModelPolicy, frozen=True, tag="on-failure"):
    """Asks the model about the latest step, and only when something new has failed."""

    def note_step(self, state, step, signals):
        state.schedule.add(signal for signal in signals if signal == "failure")

    def triggers(self, state, *, ending):
        return [name for name in state.schedule.triggers if name != "task"]

    def consult(self, draft, material):
        latest = material.steps[-1].step.calls[0].result
        reply = yield Request("review", "Explain.", (Block(latest),), ())
        draft.charge(reply)
        draft.remind(reply.calls[0].arguments["text"])


def test_a_new_policy_needs_only_the_interface(monkeypatch):
    monkeypatch.setitem(BUILT_IN, "on-failure", OnFailure())
    driver = Driver("on-failure", script=lambda _: [("remind", {"text": "The disk is full."})])
    driver.each(*idle(12), bad("make", "error: no space left"), *idle(12))
    assert [request.prompt for request in driver.requests] == ["error: no space left"]
    assert driver.reminders == {13: "The disk is full."}


def test_a_policy_in_the_settings_behaves_as_its_base(tmp_path):
    tables = (f'[policies.my-{name}]\nbase = "{name}"\n' for name in BUILT_IN)
    (tmp_path / "memcoach.toml").write_text("".join(tables))
    policies = load_settings(tmp_path / "memcoach.toml").policies
    for name, base in BUILT_IN.items():
        mine = policies[f"my-{name}"]
        assert (type(mine), asdict(mine)) == (type(base), asdict(base))


def test_every_prompt_that_a_policy_names_is_in_its_folder():
    texts = [policy.prompt(name) for policy in BUILT_IN.values() for name in policy.prompt_names]
    assert len(texts) > 8
    assert all(texts)
