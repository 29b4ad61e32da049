"""Turning tracing on and off, and getting spans out before the process ends."""

import atexit
import os
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from typing import TYPE_CHECKING, NamedTuple

from opentelemetry.trace import TracerProvider

from netlift._arms import catalogue
from netlift._shared.log import logger, report_failure
from netlift._tracing import classifying, current, threads
from netlift._tracing.runtime import Runtime, Tracer

if TYPE_CHECKING:
    from netlift._export.delivery import Delivery

_EXIT_SECONDS = 2.0
# For a busy machine or a long queue, and within the 10 seconds that Docker leaves after SIGTERM.
_LONGEST_EXIT_SECONDS = 8.0
_GLANCE_SECONDS = 0.05

# One private tracer per destination. An earlier one stays open for the calls still running on it.
_private: dict[tuple[object, ...], tuple[Tracer, "Delivery"]] = {}
_borrowed: TracerProvider | None = None
_unsampled_at_flush = 0


class Stats(NamedTuple):
    """Spans since this process began tracing."""

    sent: int
    queued: int
    dropped: int


_at_shutdown = Stats(0, 0, 0)


def init(
    *,
    agent: str | None = None,
    endpoint: str | None = None,
    tracer_provider: TracerProvider | None = None,
    capture_content: bool | None = None,
    redact: Callable[[str], str] | None = None,
    max_value_bytes: int = 2048,
    sample_rate: float = 1.0,
    propagate: bool | None = None,
    classifier: classifying.Choice | None = None,
    prompts: str | os.PathLike[str] | None = None,
) -> None:
    """Start tracing. Calling it again changes the settings, and never doubles a span.

    Spans go where the standard `OTEL_*` variables say, through a private tracer. The
    application's global provider is never replaced; its spans inside a session get the session's id and arms.

    Args:
        agent: The agent's name, in place of `OTEL_SERVICE_NAME`.
        endpoint: The OTLP address, in place of `OTEL_EXPORTER_OTLP_ENDPOINT`.
        tracer_provider: Emit through this provider instead, with its name, sampler and exporters.
        capture_content: Also record messages, arguments and results, redacted. The default is
            off, unless `NETLIFT_CAPTURE_CONTENT` is true.
        redact: Removes more from captured text. If it raises, that text is not recorded.
        max_value_bytes: Where captured text is cut.
        sample_rate: The share of sessions to trace. A session is kept or dropped whole.
        propagate: Pass the session and its arms to other services as W3C baggage, and accept them
            from callers. The default is off, unless `NETLIFT_PROPAGATE` is true.
        classifier: A TOML file with more phrases, task types and languages, or a function
            `(message, previous) -> set of signals`. The default is the file in `NETLIFT_CLASSIFIER`, if any.
        prompts: Where `prompt` finds variants and `assign` weights: the URL of `netlift serve`, or a file
            from `netlift tune variants`. The default is `NETLIFT_PROMPTS`, if set.
    """
    if not 0 < sample_rate <= 1:
        raise ValueError(f"sample_rate must be above 0 and at most 1, not {sample_rate!r}")
    if not 256 <= max_value_bytes <= 1_000_000:
        raise ValueError(f"max_value_bytes must be from 256 to 1,000,000, not {max_value_bytes!r}")
    if tracer_provider is not None and (agent or endpoint):
        raise ValueError("agent and endpoint are the tracer_provider's to set: pass one or the other")
    classifying.chosen = None if classifier is None else classifying.build(classifier)

    global _borrowed, _unsampled_at_flush, _at_shutdown
    current.runtime, _borrowed, _unsampled_at_flush, _at_shutdown = None, tracer_provider, 0, Stats(0, 0, 0)
    threads.follow()
    # A promoted prompt is the agent's behaviour, so it holds with tracing off too.
    _follow_prompts(prompts or os.environ.get("NETLIFT_PROMPTS"), agent, tracer_provider)
    if _switch(None, "OTEL_SDK_DISABLED"):
        return
    try:
        tracer = (
            _private_tracer(agent, endpoint, max_value_bytes)
            if tracer_provider is None
            else tracer_provider.get_tracer("netlift")
        )
        if tracer is None:
            return
        from netlift._tracing import propagation, stamping

        classifying.warm_up()
        if propagating := _switch(propagate, "NETLIFT_PROPAGATE"):
            propagation.install()
        stamping.stamp(tracer_provider)
        current.runtime = Runtime(
            tracer=tracer,
            capture_content=_switch(capture_content, "NETLIFT_CAPTURE_CONTENT"),
            redactor=redact,
            max_value_bytes=max_value_bytes,
            sample_rate=sample_rate,
            stamp=stamping.stamp,
            remote=propagation.remote_frame if propagating else None,
            classifier=classifying.in_use(),
        )
        current.runtime.follow_global_provider()
    except Exception as error:
        report_failure("start tracing", error)


def _follow_prompts(
    source: str | os.PathLike[str] | None, agent: str | None, provider: TracerProvider | None
) -> None:
    try:
        if source:
            from netlift._export.resource import resource_of

            resource = getattr(provider, "resource", None) or resource_of(agent)
            agent = str(resource.attributes["service.name"])
        catalogue.follow(source, agent or "")
    except Exception as error:
        report_failure("follow the prompt variants", error)


def _private_tracer(agent: str | None, endpoint: str | None, max_value_bytes: int) -> Tracer | None:
    from netlift._export import exits
    from netlift._export.delivery import Delivery
    from netlift._export.exporters import sender_factory
    from netlift._export.resource import resource_of
    from netlift._export.tracer import PrivateTracer

    settings = sorted(item for item in os.environ.items() if item[0].startswith("OTEL_"))
    key = (agent, endpoint, max_value_bytes, *settings)
    if key not in _private:
        new_sender = sender_factory(endpoint)
        if new_sender is None:
            return None
        # From the first span on: a process that has none to lose is left as it is.
        guard = partial(exits.guard, _send_last_spans, _LONGEST_EXIT_SECONDS + 1)
        delivery = Delivery(new_sender, max_value_bytes, guard)
        _private[key] = PrivateTracer(resource_of(agent), delivery.on_end), delivery
    return _private[key][0]


def flush(timeout: float = 2.0) -> bool:
    """Wait at most `timeout` seconds. True only if every span since the last flush was delivered.

    With `init(tracer_provider=...)`, delivery is as that provider's `force_flush` reports it.
    """
    global _unsampled_at_flush
    deadline = time.monotonic() + min(timeout, threading.TIMEOUT_MAX)
    delivered = [
        (done is None or done.wait(max(0, deadline - time.monotonic()))) and delivery.lost_nothing()
        for delivery, done in _hurry()
    ]
    if _borrowed is not None and (runtime := current.runtime) is not None:
        delivered.append(_flush_borrowed(_borrowed, max(0, deadline - time.monotonic())))
        delivered.append(runtime.unsampled == _unsampled_at_flush)
        _unsampled_at_flush = runtime.unsampled
    return all(delivered)


def _deliveries() -> list["Delivery"]:
    return [delivery for _, delivery in list(_private.values())]


def _hurry() -> list[tuple["Delivery", threading.Event | None]]:
    return [(delivery, delivery.hurry()) for delivery in _deliveries()]


def _flush_borrowed(provider: TracerProvider, timeout: float) -> bool:
    # On a thread, because the SDK's flush ignores its own deadline.
    answers: list[bool] = []

    def ask() -> None:
        try:
            force_flush = getattr(provider, "force_flush", None)
            answers.append(force_flush is not None and force_flush(int(timeout * 1000)) is not False)
        except Exception as error:
            report_failure("flush the application's tracer provider", error)

    thread = threading.Thread(target=ask, name="netlift-flush", daemon=True)
    try:
        thread.start()
    except RuntimeError:
        return False
    thread.join(timeout)
    return answers == [True]


def shutdown(timeout: float = 2.0) -> bool:
    """Flush, then stop tracing. Spans that are still queued then count as dropped.

    A process that is about to end need not call this: its spans are sent by themselves.
    """
    global _borrowed, _at_shutdown
    delivered = flush(timeout)
    if not delivered:
        _report_loss()
    sent, queued, dropped = stats()
    _at_shutdown = Stats(sent, 0, queued + dropped)
    current.runtime = _borrowed = None
    catalogue.stop()
    if _private:
        from netlift._export import exits

        exits.release()
    while _private:
        _private.popitem()[1][1].shutdown()
    return delivered


def _report_loss() -> None:
    left = stats()
    if lost := left.queued + left.dropped:
        causes = {f", as {cause}" for delivery in _deliveries() if (cause := delivery.unsaid_cause())}
        logger.warning("netlift: %d span(s) never reached the backend%s.", lost, "".join(sorted(causes)))


def stats() -> Stats:
    """How many spans the backend took, are waiting, and were lost to a full queue, a refusal or a sampler."""
    deliveries = _deliveries()
    unsampled = current.runtime.unsampled if current.runtime else 0
    return Stats(
        sum(delivery.sent for delivery in deliveries) + _at_shutdown.sent,
        sum(delivery.queued for delivery in deliveries),
        sum(delivery.dropped for delivery in deliveries) + unsampled + _at_shutdown.dropped,
    )


@contextmanager
def set_aside() -> Iterator[None]:
    """Whatever `init` does inside the block is undone after it."""
    global _borrowed, _unsampled_at_flush
    before = current.runtime, _borrowed, _unsampled_at_flush, classifying.chosen
    followed, catalogue.active = catalogue.active, None
    try:
        yield
    finally:
        catalogue.stop()
        catalogue.active = followed
        current.runtime, _borrowed, _unsampled_at_flush, classifying.chosen = before


def _switch(given: bool | None, variable: str) -> bool:
    # Only True itself, or the text "false" from a settings file would turn capture on.
    return os.environ.get(variable, "").strip().lower() == "true" if given is None else given is True


def _drain() -> None:
    """Wait briefly for a backend that fails, and longer while spans are getting through."""
    began = time.monotonic()
    for delivery, done in _hurry():
        while done is not None and not done.wait(_GLANCE_SECONDS):
            if time.monotonic() - began > (_EXIT_SECONDS if delivery.stalled else _LONGEST_EXIT_SECONDS):
                break


def _send_last_spans() -> None:
    _drain()
    if any(delivery.queued or not delivery.lost_nothing() for delivery in _deliveries()):
        _report_loss()


def _at_exit() -> None:
    if _private:
        _drain()
        shutdown(0)


def _after_fork() -> None:
    for delivery in _deliveries():
        delivery.reset()


atexit.register(_at_exit)
if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_after_fork)
