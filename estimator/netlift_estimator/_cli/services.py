"""Finds the history of prompts behind a SOURCE."""

from typing import TYPE_CHECKING

from netlift_estimator._model.errors import InputError
from netlift_estimator._pipeline.sources import Sources
from netlift_estimator._store.folder import PROMPTS

if TYPE_CHECKING:
    from netlift_estimator._tuning.views import PromptStatus


def service_url(source: str) -> str:
    if url := Sources.named([source]).service:
        return url
    raise InputError("Experiments run in `netlift serve`. Give its URL, or its data folder while it runs.")


def prompt_statuses(named: Sources) -> "list[PromptStatus]":
    """Of a service, or of stopped services' folders. Other sources have none."""
    # Imported here so that --help stays quick.
    from netlift_estimator._pipeline.remote import fetch
    from netlift_estimator._tuning.store import HistoryStore
    from netlift_estimator._tuning.views import Statuses, prompt_status

    if named.service:
        return fetch(named.service, "/api/v1/experiments", Statuses).prompts
    histories = [HistoryStore(folder / PROMPTS).read() for folder in named.folders]
    return [prompt_status(history, prompt) for history in histories for prompt in history.prompts]
