"""A NATS operator, whose server admits only users with a credentials file."""

import base64
import json
import secrets

import nkeys


def _key(prefix):
    return nkeys.from_seed(nkeys.encode_seed(secrets.token_bytes(32), prefix))


def _jwt(issuer, subject, **claims):
    def encoded(data):
        return base64.urlsafe_b64encode(data).rstrip(b"=")

    body = {
        "iss": issuer.public_key.decode(),
        "sub": subject.public_key.decode(),
        "iat": 1,
        "nats": claims | {"version": 2},
    }
    parts = ({"typ": "JWT", "alg": "ed25519-nkey"}, body)
    signed = b".".join(encoded(json.dumps(part).encode()) for part in parts)
    return (signed + b"." + encoded(issuer.sign(signed))).decode()


_UNLIMITED = dict.fromkeys(("subs", "data", "payload"), -1)
_JETSTREAM = dict.fromkeys(("mem_storage", "disk_storage", "streams", "consumer"), -1)


class Operator:
    def __init__(self):
        key = _key(nkeys.PREFIX_BYTE_OPERATOR)
        self._account, system = _key(nkeys.PREFIX_BYTE_ACCOUNT), _key(nkeys.PREFIX_BYTE_ACCOUNT)
        limits = _UNLIMITED | {"conn": -1}
        accounts = {
            account.public_key.decode(): _jwt(key, account, type="account", limits=limits | more)
            for account, more in ((self._account, _JETSTREAM), (system, {}))
        }
        self.config = (
            f'operator: "{_jwt(key, key, type="operator")}"\n'
            f"system_account: {system.public_key.decode()}\n"
            f"resolver: MEMORY\nresolver_preload: {json.dumps(accounts)}\n"
        )

    def credentials(self):
        """The text of a new user's file."""
        user = _key(nkeys.PREFIX_BYTE_USER)
        blocks = {
            "NATS USER JWT": _jwt(self._account, user, type="user", **_UNLIMITED),
            "USER NKEY SEED": user.seed.decode(),
        }
        return "\n".join(
            f"-----BEGIN {name}-----\n{text}\n------END {name}------\n"
            for name, text in blocks.items()
        )
