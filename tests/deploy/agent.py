"""An agent that knows only a service's port and a token."""

import json
import secrets
import urllib.request
from functools import partial

import anthropic

from memcoach.cli.processes import HOST
from tests.integrations.clients import Messages
from tests.rig.environment import DUMMY_KEY
from tests.rig.model_server import by_turn
from tests.rig.topologies import wait_for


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


def reminders_through(port, token, model):
    """Fails the same call through a proxy until its model is reminded. Returns how many came."""
    model.script = by_turn([("bash", {"command": "make"})])
    headers = {"x-memcoach-token": token, "x-memcoach-session": secrets.token_hex(4)}
    url = f"http://{HOST}:{port}"
    with anthropic.Anthropic(base_url=url, api_key=DUMMY_KEY, default_headers=headers) as client:
        agent = Messages(client)

        def reminders_in_next_request():
            agent.take(client.messages.create(**agent.arguments()))
            return model.requests[-1].prompt.count("<memory-observation>")

        return wait_for(reminders_in_next_request)
