import pytest

from memcoach import ConfigError
from memcoach.settings import Experiment, load_for_tenant

ROLLOUT = """
model = "openai:shared"
experiment = { name = "rollout", arms = %s }
policies.mine.base = "fleet"
tenants.acme.policy = "%s"
"""


def test_a_tenant_has_its_own_values_and_the_shared_ones_for_the_rest(load):
    settings = load("""
        model = "openai:shared"
        effort = "low"
        gateway_rate = 5
        secret_patterns = ['ALL-\\d+']
        [tenants.acme]
        model = "openai:own"
        idle_expiry = 60
        secret_patterns = ['ACME-\\d+']
    """)
    acme, other = settings.of("acme"), settings.of("other")
    assert (acme.model, acme.effort, acme.idle_expiry, acme.gateway_rate) == (
        "openai:own",
        None,
        60,
        5,
    )
    assert (other.model, other.effort, other.idle_expiry) == ("openai:shared", "low", 604800)
    assert not any(map(str.isdigit, acme.masker.mask("ALL-1 ACME-2")))
    assert other.masker.mask("ALL-1 ACME-2").endswith(" ACME-2")


def test_a_tenant_may_use_what_it_is_allowed_its_default_and_its_arms(load):
    settings = load("""
        allowed_policies = []
        [tenants.acme]
        policy = "fleet"
        allowed_policies = ["rules"]
        experiment = { name = "trial", arms = { off = 1, fleet = 1 } }
    """)
    for tenant, allowed in (("acme", {"rules", "fleet", "off"}), ("other", {"rules"})):
        assert set(filter(settings.of(tenant).allows, settings.policies)) == allowed


def test_instructions_follow_the_policys_own_once_however_often_settings_are_narrowed(load):
    settings = load('policies.fleet.instructions = "First."\ntenants.a.instructions = "Second."')
    prompt = settings.of("a").of("a").policies["fleet"].system_prompt("fleet")
    assert prompt == settings.policies["fleet"].prompt("fleet") + "\n\nFirst.\n\nSecond."


@pytest.mark.parametrize(
    ("arms", "own", "theirs"),
    [
        ("{ off = 9, fleet = 1 }", "mine", {"off": 9, "mine": 1}),
        ("{ off = 9, paper = 1 }", "mine", {"off": 9, "mine": 1}),
        ("{ off = 8, rules = 1, fleet = 1 }", "mine", {"off": 8, "rules": 1, "mine": 1}),
        ("{ off = 8, mine = 1, fleet = 1 }", "mine", {"off": 8, "mine": 1, "fleet": 1}),
        ("{ off = 9, fleet = 1 }", "off", None),
    ],
)
def test_a_tenants_policy_takes_its_place_in_the_shared_experiment(load, arms, own, theirs):
    settings = load(ROLLOUT % (arms, own))
    assert settings.of("acme").experiment == (theirs and Experiment("rollout", theirs))
    assert settings.of("other").experiment == settings.experiment


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("tenants.acme.budget = 1", "`budget`"),
        ("tenants.acme = 1", "object"),
        ("tenants.acme.idle_expiry = -1", "idle_expiry"),
        ("tenants.acme.secret_patterns = ['(']", "("),
        ("tenants.acme.policy = 'flet'", "no policy 'flet'"),
        ("tenants.acme.policy = 'fleet'", "needs a model"),
        ("tenants.acme.allowed_policies = ['flet']", "no policy 'flet'"),
        ("tenants.acme.provider_keys.anthropic = 'sk-pasted'", "env:VARIABLE"),
        (ROLLOUT % ("{ off = 1, rules = 1, paper = 1 }", "mine"), "an experiment of its own"),
    ],
)
def test_a_mistake_names_its_tenant(load, text, said):
    with pytest.raises(ConfigError, match=r"\[tenants\.acme\]") as raised:
        load(text).check_policies()
    assert said in str(raised.value)
    assert "sk-pasted" not in str(raised.value)


def test_a_flag_of_a_program_for_one_tenant_goes_before_the_file(load, tmp_path):
    settings = load('tenants.a.model = "openai:own"\npolicies.paper.model = "openai:big"')
    assert [settings.of("a").under(name).model for name in (None, "paper")] == [
        "openai:own",
        "openai:big",
    ]
    chosen = load_for_tenant("a", tmp_path / "memcoach.toml", model="openai:flag", policy="paper")
    assert (chosen.policy, chosen.under(None).model) == ("paper", "openai:flag")
