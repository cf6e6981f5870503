"""Mem0 itself, in this process, for the baseline policy. No text leaves the machine.

It stores passages as they are, with no chat model to extract facts, and searches them by meaning
and by keyword.
"""

import logging
import os
import secrets
import sys
import tempfile
import threading
from collections.abc import Iterable, Sequence
from functools import cache
from importlib.util import find_spec
from typing import Any

import anyio.to_thread

from memcoach.core.state import Arrival
from memcoach.engine.recall.passages import passages_of
from memcoach.errors import ConfigError, missing_extra
from memcoach.wire.lookups import Passage
from memcoach.wire.messages import End, Start, Step
from memcoach.wire.subjects import Address

log = logging.getLogger(__name__)

# The ONNX build of sentence-transformers/all-MiniLM-L6-v2, and the stop words that Mem0 uses.
EMBEDDER, _DIMENSIONS, _KEYWORDS = "Xenova/all-MiniLM-L6-v2", 384, "Qdrant/bm25"
# Each library reads its own as it is imported.
_NO_TELEMETRY = {
    "MEM0_TELEMETRY": "False",
    "HF_HUB_DISABLE_TELEMETRY": "1",
    "ORT_DISABLE_TELEMETRY": "1",
}
_QUERY_CHARS = 2_000
# Mem0's local stores are not safe to use from two threads at once.
_turn = threading.Lock()


class Mem0Store:
    """One coach's memories, in the one Mem0 that the process shares."""

    def __init__(self) -> None:
        self._prefix = secrets.token_hex(4)

    def load(self) -> None:
        """Raises `ConfigError` if Mem0 or its model cannot be had. The first call takes seconds."""
        with _turn:
            _memory()

    async def retrieve(self, address: Address, batch: Sequence[Arrival], count: int) -> list[str]:
        """Stores the batch, and gives the earlier memories that best match its last step."""
        return await anyio.to_thread.run_sync(self._retrieve, str(address), batch, count)

    def add(self, session: str, passages: Iterable[Passage]) -> None:
        with _turn:
            for passage in passages:
                text, metadata = f"{passage.call}\n{passage.text}".strip(), {"step": passage.step}
                _memory().add(text, run_id=self._run(session), metadata=metadata, infer=False)

    def search(self, session: str, query: str, count: int) -> list[tuple[int, str]]:
        """Each memory's step and text, best first."""
        if not query.strip():
            return []
        with _turn:
            found = _memory().search(query, top_k=count, filters={"run_id": self._run(session)})
        return [(item["metadata"]["step"], item["memory"]) for item in found["results"]]

    def forget(self, session: str) -> None:
        with _turn:
            _memory().delete_all(run_id=self._run(session))

    def _retrieve(self, session: str, batch: Sequence[Arrival], count: int) -> list[str]:
        if isinstance(batch[-1].message, End):
            self.forget(session)
            return []
        news = [
            list(passages_of(arrival.number, arrival.message))
            for arrival in batch
            if isinstance(arrival.message, Start | Step) and not arrival.duplicate
        ]
        *earlier, latest = news or [[]]
        self.add(session, (passage for passages in earlier for passage in passages))
        query = "\n".join(passage.text for passage in latest)[:_QUERY_CHARS]
        found = self.search(session, query, count)
        self.add(session, latest)
        return [f"Step {step}: {text}" for step, text in found]

    def _run(self, session: str) -> str:
        return f"{self._prefix}.{session}"


@cache
def _folder() -> tempfile.TemporaryDirectory[str]:
    return tempfile.TemporaryDirectory(prefix="memcoach-mem0-")


@cache
def _memory() -> Any:
    if not (find_spec("mem0") and find_spec("fastembed")):
        raise missing_extra("mem0", "The policy `mem0`")
    if getattr(sys.modules.get("mem0.memory.telemetry"), "MEM0_TELEMETRY", False):
        raise ConfigError("Mem0 is loaded with its telemetry on. Set MEM0_TELEMETRY=False.")
    os.environ.update(_NO_TELEMETRY, MEM0_DIR=_folder().name)
    # Without spaCy it warns, and its keyword search stems words where it would lemmatise them.
    logging.getLogger("mem0.utils.spacy_models").setLevel(logging.ERROR)
    from mem0 import Memory

    embedder = _embedder()
    memory = Memory.from_config(
        {
            "embedder": {"provider": "fastembed", "config": {"model": EMBEDDER}},
            "vector_store": {
                "provider": "qdrant",
                "config": {"path": ":memory:", "embedding_model_dims": _DIMENSIONS},
            },
            "history_db_path": ":memory:",
            # Mem0 wants a chat model, though it never calls one without `infer`.
            "llm": {"provider": "openai", "config": {"api_key": "unused"}},
        }
    )
    memory.embedding_model.dense_model = embedder
    memory.vector_store._bm25_encoder = _keyword_encoder()
    return memory


def _embedder() -> Any:
    """On one thread, as more would spin while they wait and take the CPU from a harness."""
    from fastembed import TextEmbedding
    from fastembed.common.model_description import ModelSource, PoolingType

    if all(model["model"] != EMBEDDER for model in TextEmbedding.list_supported_models()):
        source = ModelSource(hf=EMBEDDER)
        TextEmbedding.add_custom_model(EMBEDDER, PoolingType.MEAN, True, source, _DIMENSIONS)
    try:
        return TextEmbedding(EMBEDDER, threads=1)
    except (OSError, ValueError) as error:
        raise ConfigError(f"Cannot load {EMBEDDER} from Hugging Face: {error}") from None


def _keyword_encoder() -> Any:
    """Mem0 would go without its keyword search if it could not download the stop words."""
    from fastembed import SparseTextEmbedding
    from huggingface_hub import snapshot_download

    try:
        folder = snapshot_download(_KEYWORDS, allow_patterns=["english.txt"])
    except OSError:
        log.warning("Mem0 searches without stop words, as %s could not be had.", _KEYWORDS)
        folder = _folder().name
    return SparseTextEmbedding(_KEYWORDS, specific_model_path=folder)
