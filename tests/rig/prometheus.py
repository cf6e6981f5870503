"""A real Prometheus on a free port."""

import json
import urllib.parse
import urllib.request
from collections.abc import Mapping, Sequence
from pathlib import Path

from memcoach.cli.processes import HOST
from tests.rig.servers import Process, free_port


class Prometheus(Process):
    """Scrapes the ports that it is told of, and labels them as a ServiceMonitor would."""

    def __init__(self, folder: Path, interval: float) -> None:
        self.port, self._targets = free_port(), folder / "targets.json"
        self.scrape({})
        discovery = {"files": [str(self._targets)], "refresh_interval": "1s"}
        scraping = {"job_name": "pods", "file_sd_configs": [discovery]}
        config = {"global": {"scrape_interval": f"{interval * 1000:.0f}ms"}}
        (folder / "prometheus.yaml").write_text(json.dumps(config | {"scrape_configs": [scraping]}))
        command = [
            "prometheus",
            f"--config.file={folder}/prometheus.yaml",
            f"--storage.tsdb.path={folder}/prometheus",
            f"--web.listen-address={HOST}:{self.port}",
        ]
        super().__init__(
            "prometheus", command, folder / "prometheus.log", lambda: bool(self.query("vector(1)"))
        )

    def scrape(self, services: Mapping[str, Sequence[int]]) -> None:
        groups = [
            {"targets": [f"{HOST}:{p}" for p in ports], "labels": {"namespace": "coach", "job": s}}
            for s, ports in services.items()
        ]
        draft = self._targets.with_suffix(".draft")
        draft.write_text(json.dumps(groups))
        draft.replace(self._targets)

    def query(self, query: str) -> list[float]:
        url = f"http://{HOST}:{self.port}/api/v1/query?query={urllib.parse.quote(query)}"
        with urllib.request.urlopen(url, timeout=5) as response:
            return [float(series["value"][1]) for series in json.load(response)["data"]["result"]]
