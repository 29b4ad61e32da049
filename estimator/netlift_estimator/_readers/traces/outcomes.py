"""Spans that carry a team's outcome: netlift's own, and OpenTelemetry's `gen_ai.evaluation.result`."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import replace
from hashlib import blake2b

from netlift import attributes
from netlift._shared.outcomes import LARGEST, outcome_name
from netlift_estimator._model.deployment import DEPLOYMENT_KEYS, deployment_of, stage_of
from netlift_estimator._model.span import IMPORT_SCOPE, LOG, Attributes, Span, as_number
from netlift_estimator._model.team import TeamOutcome
from netlift_estimator._readers.traces.registry import session_id_of, users_of

EVALUATION = "gen_ai.evaluation.result"
RESPONSE_ID = "gen_ai.response.id"

_PREFIX = "gen_ai.evaluation."
_NAME, _SCORE, _LABEL = (_PREFIX + each for each in ("name", "score.value", "score.label"))
_LABELS = {
    **dict.fromkeys(("pass", "passed", "true", "yes", "correct", "relevant", "success"), 1.0),
    **dict.fromkeys(
        ("fail", "failed", "false", "no", "incorrect", "notrelevant", "irrelevant", "failure"), 0.0
    ),
}
_SPAN_NAMES = (attributes.OUTCOME_SPAN, EVALUATION)
_LATEST = 2**63 - 1


def is_outcome(span: Span) -> bool:
    """Whether that is all it is. Such a span is no part of a session, as it may come a year later."""
    return span.name == attributes.OUTCOME_SPAN or (
        attributes.OUTCOME_NAME in span.attributes and attributes.OPERATION not in span.attributes
    )


def has_outcomes(span: Span) -> bool:
    if span.name in _SPAN_NAMES or attributes.OUTCOME_NAME in span.attributes or _NAME in span.attributes:
        return True
    return _has_evaluations(span) if span.events else False


def with_evaluations_apart(spans: Iterable[Span]) -> Iterator[Span]:
    """Each evaluation as an outcome's span, without its explanation. No given span is changed."""
    for span in spans:
        if not _has_evaluations(span):
            yield span
            continue
        found = [(each.time or span.end, each.attributes) for each in span.events if each.name == EVALUATION]
        alone = span.name == EVALUATION or LOG in span.attributes
        if alone or _NAME in span.attributes:
            found.append((span.end, span.attributes))
        # netlift's sampling left that session out.
        if span.number(attributes.SAMPLE_RATE) != 0:
            yield from (_evaluation(span, *each, alone=alone) for each in found)
        if not alone:
            yield replace(
                span,
                attributes={
                    key: each for key, each in span.attributes.items() if not key.startswith(_PREFIX)
                },
                events=[each for each in span.events if each.name != EVALUATION],
            )


def outcome_of(span: Span) -> TeamOutcome | None:
    """None if it lacks a name or a usable value."""
    name = outcome_name(span.text(attributes.OUTCOME_NAME) or "")
    value = _value(span.attributes.get(attributes.OUTCOME_VALUE))
    if not name or value is None:
        return None
    return TeamOutcome(
        session_id_of(span) or "",
        name,
        value,
        min(span.start, _LATEST),
        agent=span.text(attributes.OUTCOME_AGENT) or "",
        sender=span.service,
        environment=stage_of(deployment_of(span.resource, span.attributes).environment) or "",
        user=span.text(attributes.USER_ID) or "",
        trace=span.trace_id,
        parent=span.parent_id if is_outcome(span) else span.span_id,
        response=span.text(RESPONSE_ID) or "",
        names_session=session_id_of(span) is not None,
    )


def span_of(one: TeamOutcome) -> Span:
    """The same outcome always gives the same ids."""
    digest = _digest(one)
    pairs = {
        attributes.SESSION_ID: one.session,
        attributes.OUTCOME_NAME: one.name,
        attributes.OUTCOME_VALUE: one.value,
        attributes.OUTCOME_AGENT: one.agent,
        attributes.USER_ID: one.user,
        "deployment.environment.name": one.environment,
        RESPONSE_ID: one.response,
    }
    return Span(
        one.sender or IMPORT_SCOPE,
        one.trace or digest,
        digest[:16],
        one.parent,
        attributes.OUTCOME_SPAN,
        one.time,
        one.time,
        {key: value for key, value in pairs.items() if value != ""},
        scope=IMPORT_SCOPE,
    )


def _has_evaluations(span: Span) -> bool:
    if span.name == EVALUATION or _NAME in span.attributes:
        return True
    return bool(span.events) and any(each.name == EVALUATION for each in span.events)


def _evaluation(host: Span, time: int, pairs: Attributes, *, alone: bool) -> Span:
    event, time = replace(host, attributes=pairs), min(time, _LATEST)
    response = event.text(RESPONSE_ID)
    # A judge may put the event on a span of its own work, and name the response that it judged.
    about_host = response in (None, host.text(RESPONSE_ID))
    value = _value(pairs.get(_SCORE))
    if _SCORE not in pairs:
        value = _labelled(event.text(_LABEL) or "")
    kept = {
        attributes.SESSION_ID: session_id_of(event) or (session_id_of(host) if about_host else None),
        attributes.OUTCOME_NAME: outcome_name(event.text(_NAME) or ""),
        attributes.OUTCOME_VALUE: value,
        attributes.USER_ID: next(iter(users_of(event) or users_of(host)), None),
        RESPONSE_ID: response,
        **{key: host.attributes[key] for key in sorted(DEPLOYMENT_KEYS) if key in host.attributes},
    }
    return Span(
        host.service,
        host.trace_id,
        _digest((host.span_id, time, kept[attributes.OUTCOME_NAME], kept[attributes.SESSION_ID], response))[
            :16
        ],
        host.parent_id if alone else host.span_id,
        attributes.OUTCOME_SPAN,
        time,
        time,
        {key: each for key, each in kept.items() if each not in (None, "")},
        scope=IMPORT_SCOPE,
        resource=host.resource,
    )


def value_of_score(given: object) -> float | None:
    """A number, a bool, or a label such as pass or fail."""
    value = _value(given)
    return _labelled(given) if value is None and isinstance(given, str) else value


def _labelled(label: str) -> float | None:
    return _LABELS.get(re.sub(r"[\s_-]", "", label.lower()))


def _value(given: object) -> float | None:
    """ClickHouse keeps a bool as text."""
    if isinstance(given, bool):
        return float(given)
    if isinstance(given, str) and given.lower() in ("true", "false"):
        return float(given.lower() == "true")
    number = as_number(given)
    return number if number is not None and abs(number) <= LARGEST else None


def _digest(parts: tuple[object, ...]) -> str:
    return blake2b(ascii(tuple(parts)).encode(), digest_size=16).hexdigest()
