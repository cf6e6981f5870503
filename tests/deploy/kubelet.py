"""Runs a rendered container as a process, with its own arguments, variables, files and probes.

Three things differ from a cluster: ports are free ones, a Service's name becomes a loopback
address, and volumes are mounted under a folder.
"""

import base64
import os
import socket
import sys
import urllib.request

from memcoach.cli.processes import HOST, find_server
from tests.rig.servers import Process, free_port


def get(port, path):
    with urllib.request.urlopen(f"http://{HOST}:{port}{path}", timeout=5) as response:
        return response.read().decode()


class Kubelet:
    def __init__(self, lab, release, secrets):
        self.lab, self.release, self.secrets = lab, release, dict(secrets)
        self.addresses = {}
        # The working, home and temporary folder, all read-only in a cluster.
        self.root = lab.folder / "root"
        self.root.mkdir()
        for secret in release.all("Secret"):
            self.secrets[secret["metadata"]["name"]] = {
                key: base64.b64decode(value).decode() for key, value in secret["data"].items()
            }

    def run(self, component):
        """Starts it. `wait()` then waits for its readiness probe."""
        pod, port = self.release.pod(component), free_port()
        (container,) = pod["containers"]
        (declared,) = container["ports"]
        service = self.release.one("Service", component)
        address = f"{service['metadata']['name']}:{service['spec']['ports'][0]['port']}"
        self.addresses[address] = f"{HOST}:{port}"
        local = self.addresses | self._mount(pod, container)

        def localise(text):
            for there, here in local.items():
                text = text.replace(there, here)
            return str(port) if text == str(declared["containerPort"]) else text

        if "command" in container:
            # The trial's servers have no password, so they stay on loopback.
            program, *rest = (HOST if a == "0.0.0.0" else a for a in container["command"])
            command = [find_server(program), *map(localise, rest)]
        else:
            command = [sys.executable, "-m", "memcoach", *map(localise, container["args"])]
        variables = {name: localise(value) for name, value in self._variables(container).items()}
        variables |= {"HOME": str(self.root), "TMPDIR": str(self.root)}

        def ready():
            if probe := container["readinessProbe"].get("httpGet"):
                return bool(get(port, probe["path"]))
            with socket.create_connection((HOST, port), 1):
                return True

        command = ["sh", "-c", 'cd "$HOME" && exec "$@"', "sh", *command]
        log = self.lab.folder / f"{component}.log"
        process = Process(component, command, log, ready, os.environ | variables)
        process.port = port
        return self.lab.launch(process)

    def _variables(self, container):
        variables = {}
        for source in container.get("envFrom", ()):
            variables |= self.secrets[source["secretRef"]["name"]]
        for variable in container.get("env", ()):
            key = variable.get("valueFrom", {}).get("secretKeyRef")
            value = self.secrets[key["name"]][key["key"]] if key else variable["value"]
            variables[variable["name"]] = value
        return variables

    def _mount(self, pod, container):
        volumes, folders = {volume["name"]: volume for volume in pod["volumes"]}, {}
        for mount in container["volumeMounts"]:
            folder = self.lab.folder / f"{container['name']}-{mount['name']}"
            folder.mkdir()
            if source := volumes[mount["name"]].get("configMap"):
                for name, text in self.release.one("ConfigMap", source["name"])["data"].items():
                    (folder / name).write_text(text)
            if source := volumes[mount["name"]].get("secret"):
                for name, text in self.secrets[source["secretName"]].items():
                    (folder / name).write_text(text)
            folders[mount["mountPath"]] = str(folder)
        return folders
