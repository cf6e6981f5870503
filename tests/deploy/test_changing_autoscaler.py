"""`helm upgrade` between the modes. Helm creates what is new before it deletes what is old."""

import json
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from tests.deploy.manifests import PRODUCTION, Release, merged, needs
from tests.rig import helm

pytestmark = needs("helm")

HPA = merged(PRODUCTION, {"worker": {"autoscaling": {"mode": "hpa"}}})
KIND = "HorizontalPodAutoscaler"
AUTOSCALER = "/apis/autoscaling/v2/namespaces/coach/horizontalpodautoscalers/memcoach-worker"


def test_keda_is_told_to_take_over_the_autoscaler_that_is_there():
    """KEDA's webhook refuses a ScaledObject unless it has this annotation and names that HPA."""
    scaled, old = Release(PRODUCTION).one("ScaledObject"), Release(HPA).one(KIND)
    assert scaled["metadata"]["annotations"] == {
        "scaledobject.keda.sh/transfer-hpa-ownership": "true"
    }
    named = scaled["spec"]["advanced"]["horizontalPodAutoscalerConfig"]["name"]
    assert named == old["metadata"]["name"] == "memcoach-worker"


class Cluster(BaseHTTPRequestHandler):
    def do_GET(self):
        body = self.server.answers.get(self.path.partition("?")[0])
        self.send_response(200 if body else 404)
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        self.wfile.write(json.dumps(body or {}).encode())

    def log_message(self, *_):
        pass


def answers_for(release):
    """As much of the Kubernetes API as a dry run asks for, with the release's autoscaler in it."""
    answers, groups = {"/version": {"gitVersion": "v1.31.0"}, "/api": {"versions": ["v1"]}}, []
    for version, kind in {(item["apiVersion"], item["kind"]) for item in release}:
        group, _, number = version.rpartition("/")
        path = f"/apis/{version}" if group else "/api/v1"
        if group and path not in answers:
            groups.append(
                {"name": group, "versions": [{"groupVersion": version, "version": number}]}
            )
        listed = answers.setdefault(path, {"groupVersion": version, "resources": []})
        listed["resources"].append({"name": f"{kind.lower()}s", "kind": kind, "namespaced": True})
    return answers | {"/apis": {"groups": groups}, AUTOSCALER: release.one(KIND)}


def test_the_way_back_is_refused_while_keda_would_delete_the_autoscaler(tmp_path, monkeypatch):
    monkeypatch.setenv("KUBECACHEDIR", str(tmp_path))
    with HTTPServer(("127.0.0.1", 0), Cluster) as cluster:
        url = f"http://127.0.0.1:{cluster.server_port}"
        config = {
            "clusters": [{"name": "c", "cluster": {"server": url}}],
            "contexts": [{"name": "c", "context": {"cluster": "c"}}],
            "current-context": "c",
        }
        (file := tmp_path / "kubeconfig").write_text(json.dumps(config))
        flags = (
            f"--kubeconfig={file}",
            "--dry-run=server",
            "--take-ownership",
            "--disable-openapi-validation",
        )
        cluster.answers = answers_for(Release(HPA))
        threading.Thread(target=cluster.serve_forever, args=(0.01,)).start()
        try:
            assert cluster.answers[AUTOSCALER] in helm.render(HPA, "memcoach", *flags)
            cluster.answers[AUTOSCALER]["metadata"]["ownerReferences"] = [{"kind": "ScaledObject"}]
            with pytest.raises(ValueError, match="mode=none first"):
                helm.render(HPA, "memcoach", *flags)
        finally:
            cluster.shutdown()
