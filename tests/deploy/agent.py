"""An agent that knows only the gateway's port and a token."""

import json
import urllib.request
from functools import partial

from memcoach.cli.processes import HOST


def send(port, token, path, **body):
    headers = {"Authorization": f"Bearer {token}", "Content-Type": "application/json"}
    url = f"http://{HOST}:{port}/v1/sessions{path}"
    request = urllib.request.Request(url, json.dumps(body).encode(), headers)
    with urllib.request.urlopen(request, timeout=40) as response:
        return json.load(response)


def take_steps(port, token, session, count=1):
    """Starts a session, waits for each step's verdict, and returns the last."""
    post = partial(send, port, token)
    post("", id=session, task="Fix the build. Never push to main.")
    answers = [post(f"/{session}/steps?wait=30", agent=f"Step {n}.") for n in range(count)]
    assert all(answer["answered"] for answer in answers)
    return answers[-1]
