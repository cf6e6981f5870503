"""The Messages API as Bedrock's InvokeModel and Vertex's rawPredict serve it."""

from collections.abc import Mapping

from tests.rig.messages_api import MessagesApi
from tests.rig.prompt_cache import PromptCache
from tests.rig.scripts import Asked, Json, Rejected


class CloudApi(MessagesApi):
    """The model is named in the path, and the API's version in the body."""

    def __init__(self, cache: PromptCache, model: str) -> None:
        super().__init__(cache)
        self._model = model

    def read(self, body: Json, headers: Mapping[str, str]) -> Asked:
        if "model" in body:
            raise Rejected("model: Extra inputs are not permitted")
        if not (version := body.pop("anthropic_version", None)):
            raise Rejected("anthropic_version: Field required")
        return super().read(
            body | {"model": self._model}, {**headers, "anthropic-version": version}
        )
