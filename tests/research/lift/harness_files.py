"""Small result files, laid out as Harbor and tau2-bench write them."""

import json


def report(cost=0.25, reminders=2, **degraded):
    shown = [{"step": step, "text": "Keep the port."} for step in range(reminders)]
    return {"policy": "paper", "model": "m", "cost": cost, "reminders": shown, "degraded": degraded}


def write(path, document):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps(document, indent=2))
    return path


def harbor_trial(job, task, reward, *, coached=False, steps=7, attempt=0, **changes):
    """A `reward` of None is a trial that crashed before its agent ran."""
    folder = job / f"{task}__{attempt}"
    agent = "memcoach.integrations.harbor:CoachedTerminus" if coached else "terminus-2"
    config = {
        "task": {"path": task, "source": "terminal-bench"},
        "agent": {"name": agent, "model_name": "anthropic/claude-sonnet-4-5"},
    }
    metadata = {"n_episodes": steps} | ({"memcoach": report()} if coached else {})
    result = {
        "task_name": task,
        "config": config,
        "agent_result": None if reward is None else {"metadata": metadata},
        "verifier_result": None if reward is None else {"rewards": {"reward": reward}},
    }
    write(job / "result.json", {"n_total_trials": 1, "stats": {}})
    write(folder / "config.json", config)
    (folder / "trial.log").touch()
    return write(folder / "result.json", result | changes)


def tau2_results(path, rewards, *, coached=False, domain="airline"):
    """`rewards` holds a pair of task and reward for each simulation. None is one that crashed."""
    messages = [{"role": "assistant", "raw_data": None}]
    for turn in (1, 2, 3):
        so_far = {"memcoach": report(turn / 4, turn - 1)} if coached else {}
        messages += [{"role": "user"}, {"role": "assistant", "raw_data": {"id": "x"} | so_far}]
    simulations = [
        {"task_id": task, "reward_info": None, "messages": []}
        if reward is None
        else {"task_id": task, "reward_info": {"reward": reward}, "messages": messages}
        for task, reward in rewards
    ]
    info = {
        "agent_info": {
            "implementation": "memcoach" if coached else "llm_agent",
            "llm": "anthropic/claude-sonnet-4-5",
        },
        "environment_info": {"domain_name": domain},
    }
    return write(path, {"info": info, "tasks": [], "simulations": simulations})
