"""nginx, ending TLS in front of gateways as an Ingress would."""

import os
import shutil
import ssl
from collections.abc import Sequence
from pathlib import Path

import trustme

from memcoach.cli.processes import HOST, greets
from tests.rig.servers import Gateway, Process, free_port

NGINX = shutil.which("nginx")
_TEMPORARY = ("client_body", "proxy", "fastcgi", "scgi", "uwsgi")


class TlsProxy(Process):
    """Serves the gateways in turn under `/coach/`, over HTTP/2 too, and hides their metrics."""

    def __init__(self, folder: Path, gateways: Sequence[Gateway]) -> None:
        port = self.port = free_port()
        self.url = f"https://{HOST}:{port}/coach"
        authority, self.trust = trustme.CA(), ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        authority.configure_trust(self.trust)
        pem, file = folder / "proxy.pem", folder / "nginx.conf"
        authority.issue_cert(HOST).private_key_and_cert_chain_pem.write_to_path(pem)
        file.write_text(f"""
            {"user root;" if os.geteuid() == 0 else ""}
            daemon off;
            master_process off;
            pid {folder}/nginx.pid;
            events {{}}
            http {{
              access_log off;
              {" ".join(f"{kind}_temp_path {folder}/{kind};" for kind in _TEMPORARY)}
              upstream gateways {{
                {" ".join(f"server {HOST}:{gateway.port};" for gateway in gateways)}
                keepalive 8;
              }}
              # As it was sent: nginx's own $uri has decoded any slash in a session's id.
              map $request_uri $inner {{ ~^/coach(/.*)$ $1; }}
              server {{
                listen {HOST}:{port} ssl;
                http2 on;
                ssl_certificate {pem};
                ssl_certificate_key {pem};
                location = /coach/metrics {{ return 404; }}
                location /coach/ {{
                  proxy_pass http://gateways$inner;
                  proxy_http_version 1.1;
                  proxy_set_header Connection "";
                  proxy_set_header Host $http_host;
                  proxy_set_header X-Forwarded-Proto https;
                }}
              }}
            }}
        """)
        command = [NGINX, "-e", "stderr", "-c", file]
        log = folder / "nginx.log"
        super().__init__(
            "nginx", command, log, lambda: greets(port, b"GET / HTTP/1.0\n\n", b"HTTP")
        )
