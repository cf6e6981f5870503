"""Limits of the protocol. `docs/using/protocol.md` lists them, and a test keeps the two in step."""

# Half of the NATS default, so that headers can never push a message over and close the connection.
MESSAGE_BYTES = 512 * 1024
NESTING = 64
# Percent-encoding triples a name at worst, and a NATS control line holds 4 KB.
SESSION_BYTES = 512
TENANT_BYTES = 128
NAME_CHARS = 256
CALLS = 128
TOOLS = 512
SHOWN = 256
PLACED = 256
MARKS = 64
LABELS = 16
LABEL_KEY_CHARS = 64

# The SDK clips texts to these lengths.
TEXT_CHARS = 16_000
TASK_CHARS = 100_000
DESCRIPTION_CHARS = 300

# A session keeps this much of the text that was placed in its agent's history, as JSON.
PLACED_BYTES = 100_000

# How many of a session's latest writers and idempotency keys are remembered.
IDENTITIES = 1_000

# A recall's query, the passages that it may ask for, and a brief.
QUERY_CHARS = 2_000
PASSAGES = 50
BRIEF_CHARS = 50_000
