"""A file of two small runs, with settings and a folder to evaluate it into."""

import json

from memcoach.cli.evaluate import evaluate


def recorded_run(task):
    """The same lookup fails three times."""
    traj = [{"role": "user", "content": task}]
    for n in range(3):
        call = {"id": f"c{n}", "function": {"name": "get_order", "arguments": '{"id": 7}'}}
        traj.append({"role": "assistant", "tool_calls": [call]})
        traj.append({"role": "tool", "tool_call_id": f"c{n}", "content": "Error: no such order"})
    return {"traj": traj}


class Project:
    def __init__(self, path):
        self.file, self.out, self.config = path / "runs.json", path / "out", path / "memcoach.toml"
        self.config.write_text("")
        self.holds("Find order 1.", "Find order 2.")

    def holds(self, *tasks):
        self.file.write_text(json.dumps(list(map(recorded_run, tasks))))

    def evaluate(self, *policies, **flags):
        evaluate([self.file], list(policies), out=self.out, config=self.config, **flags)
        return {arm["name"]: arm for arm in self.report["arms"]}

    @property
    def report(self):
        return json.loads((self.out / "report.json").read_text())
