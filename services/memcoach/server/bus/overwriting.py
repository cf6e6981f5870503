"""Takes a subject's messages out of a stream's files.

A purge only marks messages as deleted, and their text stays in the block files. Deleting them one
by one makes the server overwrite each.
"""

from contextlib import suppress

from nats.js import JetStreamContext
from nats.js.errors import APIError, NotFoundError


async def overwrite(js: JetStreamContext, stream: str, subject: str, before: int | None) -> None:
    """Takes all that the subject has now, or all of it up to a position."""
    # All are listed first, as NATS 2.9 can lose track of a subject that is partly deleted.
    positions = [0]
    with suppress(NotFoundError):
        while True:
            position = (await js.get_msg(stream, positions[-1] + 1, subject, next=True)).seq or 0
            if before and position >= before:
                break
            positions.append(position)
    for position in positions[1:]:
        try:
            await js.delete_msg(stream, position)
        except APIError:
            # It may have expired or been deleted meanwhile. But a server also refuses during a
            # backup.
            with suppress(NotFoundError):
                await js.get_msg(stream, position)
                raise
