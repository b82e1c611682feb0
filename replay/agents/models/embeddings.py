"""Embeddings from an OpenAI-compatible server."""

import openai

from replay.agents.models.api import public_url
from replay.agents.models.rejections import Rejection
from replay.agents.models.retries import with_retries
from replay.agents.models.sdks import connect_to_openai, errors_as_rejections
from replay.agents.spec import Model


def embed(model: Model, texts: list[str]) -> list[list[float]]:
    """Return one vector for each text. Raise the same errors as `ModelClient.complete`."""
    with connect_to_openai(model) as sdk:
        try:
            return with_retries(model, lambda: _request(sdk, model, texts))
        except Rejection as rejection:
            raise rejection.as_error(model, public_url(str(sdk.base_url))) from None


def _request(sdk: openai.OpenAI, model: Model, texts: list[str]) -> list[list[float]]:
    try:
        with errors_as_rejections(openai):
            answer = sdk.embeddings.create(model=model.name, input=texts, encoding_format="float")
        return [each.embedding for each in answer.data]
    except (openai.APIError, ValueError, AttributeError, TypeError) as error:
        raise Rejection(200, f"the answer holds no embeddings ({error})") from error
