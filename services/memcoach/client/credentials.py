"""A NATS credentials file, read at each connection so that it can be replaced.

nats-py's own reader never returns from a file with no JWT, and cannot take Windows line ends.
"""

import base64
import re
from pathlib import Path
from typing import Any

from memcoach.errors import ConfigError

_PARTS = re.compile(rb"BEGIN NATS USER JWT-+\s+(\S+).*BEGIN USER NKEY SEED-+\s+(\S+)", re.S)


def connect_options(path: str) -> dict[str, Any]:
    try:
        import nkeys  # type: ignore[import-untyped]
    except ImportError:
        raise ConfigError("nats_credentials needs the nkeys package: pip install nkeys") from None

    def read() -> tuple[bytes, Any]:
        try:
            found = _PARTS.search(Path(path).read_bytes())
            if found:
                return found[1], nkeys.from_seed(bytearray(found[2]))
        except OSError as error:
            raise ConfigError(f"nats_credentials: cannot read {path}: {error.strerror}.") from None
        except (nkeys.NkeysError, ValueError):
            pass
        raise ConfigError(
            f"nats_credentials: {path} is not a credentials file, with a user's JWT and then its"
            " seed. `nsc generate creds` writes one."
        )

    read()
    return {
        "user_jwt_cb": lambda: read()[0],
        "signature_cb": lambda nonce: base64.b64encode(read()[1].sign(nonce.encode())),
    }
