"""Small recorded runs, and what `memcoach export` makes of them."""

import json

from memcoach.cli.export import export

ERROR = "Error: the amount does not match the invoice"
FAILS = ("post_entry", {"amount": 5}, ERROR)


def looks(count, first=0):
    return [("get_page", {"page": n}, f"page {n}") for n in range(first, first + count)]


# Step 6 fails, and step 7 repeats it.
STUBBORN = [*looks(5), FAILS, FAILS, *looks(3, 5)]


def tau_run(task_id, calls=STUBBORN, reward=1.0, task=None):
    messages = [{"role": "user", "content": task or f"Post entry {task_id} to the ledger."}]
    for number, (tool, arguments, result) in enumerate(calls):
        function = {"name": tool, "arguments": json.dumps(arguments)}
        call = {"id": f"c{number}", "type": "function", "function": function}
        messages.append({"role": "assistant", "content": None, "tool_calls": [call]})
        messages.append({"role": "tool", "tool_call_id": f"c{number}", "content": result})
    return {"task_id": task_id, "reward": reward, "traj": messages}


def save(path, value):
    path.write_text(json.dumps(value))
    return path


def every_step(folder, more=""):
    """Settings under which `fleet` reviews each step."""
    path = folder / "every-step.toml"
    path.write_text(f"[policies.fleet]\ninterval = 1\nsteps_per_call = 1\n{more}")
    return path


def exported(folder, *runs, **options):
    """The lines of each file by its stem, and the summary."""
    options = {"test_share": 0, "config": every_step(folder)} | options
    export(folder / "out", [save(folder / "runs.json", runs)], **options)
    return read(folder / "out")


def read(out):
    found = {
        file.stem: [json.loads(line) for line in file.read_bytes().splitlines()]
        for file in out.glob("*.jsonl")
    }
    return found | {"summary": json.loads((out / "summary.json").read_text())}


def calls(row):
    made = row["messages"][-1].get("tool_calls", [])
    return {call["function"]["name"]: call["function"]["arguments"] for call in made}
