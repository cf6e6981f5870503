"""Makes `docs/images/experiment.png`: `python -m tests.server.inspector.experiment_screenshot`.

The results are simulated and put straight into Redis. The gateway and the page are real.
"""

import time
from pathlib import Path
from random import Random
from tempfile import TemporaryDirectory

from tests.research.lift.results import results, store
from tests.rig.environment import isolate
from tests.rig.servers import Deployment, Lab
from tests.server.inspector.browser import chromium

IMAGE = Path(__file__).parents[3] / "docs/images/experiment.png"
# Sessions, chance of success, and the mean reminders and cost.
ARMS = {"off": (620, 0.55, 0, 0), "rules": (590, 0.57, 1, 0), "fleet": (1210, 0.63, 3, 0.31)}


def simulated(random):
    for arm, (sessions, chance, reminders, cost) in ARMS.items():
        for _ in range(sessions):
            fate = random.random()
            yield from results(
                arm,
                [float(random.random() < chance) if fate > 0.05 else None],
                finished=fate > 0.04,
                updated_at=time.time() * (fate < 0.01),
                steps=random.randint(10, 70),
                reminders=random.randint(0, 2 * reminders),
                cost=random.uniform(0, 2 * cost),
            )


def main():
    isolate()
    with TemporaryDirectory() as folder, Lab(Path(folder)) as lab, chromium() as browser:
        deployment = Deployment(lab)
        store(deployment, "default", "simulated", simulated(Random(0)))
        page = browser.new_page(viewport={"width": 1200, "height": 680})
        page.goto(f"{deployment.add_gateway().url}/#page=lift")
        page.wait_for_selector(".report")
        page.screenshot(path=IMAGE)


if __name__ == "__main__":
    main()
