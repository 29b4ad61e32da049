"""Keeps the prompt variants fresh, on a thread of its own."""

import os
import threading
from pathlib import Path

from netlift._shared.log import warn_once
from netlift._shared.variants import Variants, VariantsError, parse_variants

REFRESH_SECONDS = 20.0
PATH = "/api/v1/prompts"
_TIMEOUT_SECONDS = 10
_MOST_BYTES = 8 << 20


class Catalogue:
    def __init__(self, source: str, agent: str) -> None:
        self.agent = agent
        self.variants: Variants | None = None
        """The last that were read whole. None until then."""
        self._source = source
        self._token = os.environ.get("NETLIFT_TOKEN", "").strip()
        self._is_url = source.startswith(("http://", "https://"))
        if not self._is_url:
            self._source = str(Path(source).absolute())
            self.refresh()
        self.start()

    def start(self) -> None:
        """Also after a fork, which no thread survives."""
        self._stopped = threading.Event()
        threading.Thread(target=self._follow, name="netlift-prompts", daemon=True).start()

    def stop(self) -> None:
        self._stopped.set()

    def refresh(self) -> None:
        try:
            self.variants = parse_variants(self._fetch() if self._is_url else Path(self._source).read_bytes())
        except Exception as error:
            # Not the message, which may hold the URL and its password.
            why = error if type(error) is VariantsError else getattr(error, "code", type(error).__name__)
            warn_once(
                f"could not read the prompt variants ({why}), so the last known ones or the defaults hold. "
                "Check prompts= or NETLIFT_PROMPTS, and NETLIFT_TOKEN if the service has tokens."
            )

    def _follow(self) -> None:
        if self._is_url:
            self.refresh()
        while not self._stopped.wait(REFRESH_SECONDS):
            self.refresh()

    def _fetch(self) -> bytes:
        from urllib.request import Request, urlopen

        request = Request(self._source.rstrip("/").removesuffix(PATH) + PATH)
        if self._token:
            request.add_unredirected_header("Authorization", f"Bearer {self._token}")
        with urlopen(request, timeout=_TIMEOUT_SECONDS) as response:
            return bytes(response.read(_MOST_BYTES))


active: Catalogue | None = None


def follow(source: "str | os.PathLike[str] | None", agent: str) -> None:
    """Takes variants from `source` from now on. What is known of the same source stays known."""
    global active
    last, active = active, None
    if last is not None:
        last.stop()
    if source:
        fresh = Catalogue(os.fspath(source), agent)
        if last is not None and last._source == fresh._source and fresh.variants is None:
            fresh.variants = last.variants
        active = fresh


def stop() -> None:
    """The variants stay as they are."""
    if active is not None:
        active.stop()


def _after_fork() -> None:
    if active is not None and not active._stopped.is_set():
        active.start()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_after_fork)
