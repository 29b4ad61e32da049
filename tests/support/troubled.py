"""The spans of a deployment whose turns, model calls and tools fail, and what a service makes of them."""

import io
import itertools
import time

from prometheus_client.parser import text_string_to_metric_families

from netlift_estimator._model.span import SECOND, Span
from netlift_estimator._views.console import open_console
from netlift_estimator._views.terminal import print_report
from tests.service.traffic import get

MINUTE = 60 * SECOND
_ids = itertools.count(1)


def ago(minutes):
    return time.time_ns() - round(minutes * MINUTE)


def turn(session, at, model="large", error=None, *, agent="shop", says=(), rivals=(), on=None, **more):
    """It lasts for ten seconds. `on` is its replica and release. With `rivals`, the model was drawn."""
    found = {
        "gen_ai.operation.name": "invoke_agent",
        "session.id": session,
        "netlift.arm.model": model,
        "netlift.arms.model": list(rivals) or None,
        "netlift.probabilities.model": [1 / len(rivals) for _ in rivals] or None,
        "netlift.signals": list(says),
        "netlift.classifier.version": "1",
        "netlift.status": "error" if error else "ok",
        "error.type": error,
    } | more
    number = next(_ids)
    found = {key: value for key, value in found.items() if value is not None}
    span = Span(
        agent, f"{number:032x}", f"{number:016x}", "", "reply", at, at + 10 * SECOND, found, bool(error)
    )
    span.resource = dict(zip(("k8s.pod.name", "service.version"), on or (), strict=False))
    return span


def within(parent, second, found, error=None):
    """A span of half a second."""
    at = parent.start + round(second * SECOND)
    found = found | {"session.id": parent.attributes["session.id"], "error.type": error}
    found = {key: value for key, value in found.items() if value is not None}
    place = parent.service, parent.trace_id, f"{next(_ids):016x}", parent.span_id
    return Span(*place, "work", at, at + SECOND // 2, found, bool(error), resource=parent.resource)


def chat(parent, second, model, responder=None, error=None):
    found = {
        "gen_ai.operation.name": "chat",
        "gen_ai.request.model": model,
        "gen_ai.response.model": responder,
    }
    return within(parent, second, found, error)


def tool(parent, second, name, fault=None):
    found = {
        "gen_ai.operation.name": "execute_tool",
        "gen_ai.tool.name": name,
        "netlift.status": "error" if fault else "ok",
        "netlift.failure.fault": fault,
        "netlift.failure.kind": fault and "timeout",
        "netlift.call.hash": name,
    }
    return within(parent, second, found, fault and "Timeout")


def gauge(service, name, *labels, **chosen):
    """Its values by the named labels."""
    return {
        tuple(each.labels[label] for label in labels): each.value
        for family in text_string_to_metric_families(get(service, "/metrics").text)
        for each in family.samples
        if each.name == name and chosen.items() <= each.labels.items()
    }


def printed(renderable=None, *, report=None):
    """On one line."""
    console = open_console(io.StringIO())
    print_report(report, console) if report else console.print(renderable)
    return " ".join(console.file.getvalue().split())
