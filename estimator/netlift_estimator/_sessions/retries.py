"""A message that a retry or a queue hands to the agent again is one turn."""

from collections.abc import Collection
from itertools import pairwise

from netlift._shared.signals.cues import REPEATS
from netlift_estimator._model.session import Turn
from netlift_estimator._model.span import SECOND
from netlift_estimator._readers.traces import coding_agents, native

_LONGEST_WAIT = 3600 * SECOND
"""The longest that common queues hold a job back. After it, a person has come back to a failure."""
_TOO_QUICK_TO_TYPE = SECOND


def without_retries(turns: list[Turn], dialects: Collection[str]) -> list[Turn]:
    """`turns` are in time order. A first try is changed to hold the later ones."""
    # An import passes netlift's own turns on as they are, and any others with their retries settled.
    settled = native.IMPORTED in dialects and native.NAME not in dialects
    # Coding agents retry within the turn, so a message that comes twice was sent twice.
    if settled or not coding_agents.NAMES.isdisjoint(dialects):
        return turns
    # Only a turn that broke off, or is still under way, is tried again.
    if not [turn for before, turn in pairwise(turns) if before.status != "ok" or turn.start < before.end]:
        return turns
    kept: list[tuple[Turn, list[Turn]]] = []
    for turn in turns:
        if kept and _tries_again(kept[-1][0], turn):
            first, later = kept[-1]
            first.merged_tries = first.tries
            later.append(turn)
            take_ending(first, turn)
        else:
            kept.append((turn, []))
    for first, later in kept:
        if later:
            _take_work(first, later)
    return [first for first, _ in kept]


def _take_work(first: Turn, later: list[Turn]) -> None:
    first.retries += tuple(id for turn in later for id in (turn.id, *turn.retries))
    first.delegated += tuple(id for turn in later for id in turn.delegated)
    first.merged_tries += tuple(each for turn in later for each in turn.tries)
    first.requests += tuple(request for turn in later for request in turn.requests)
    first.tools += [call for turn in later for call in turn.tools]
    if counts := [turn.tokens for turn in later if turn.tokens is not None]:
        first.tokens = (first.tokens or 0) + sum(counts)


def take_ending(first: Turn, retry: Turn) -> None:
    """The labels stay the first try's, which alone was read against the answer before it."""
    first.end = max(first.end, retry.end)
    if first.status != "ok":
        first.status, first.answered, first.interrupted = retry.status, retry.answered, retry.interrupted
        first.error_type, first.reply = retry.error_type, retry.reply
        first.cues |= retry.cues - {REPEATS}
        first.model = first.model or retry.model
        if retry.continuity is not None:
            first.continuity = retry.continuity


def _same_message(one: Turn, other: Turn) -> bool | None:
    """None if only their features can tell, as where hosts share no key."""
    first, second = one.message_hash, other.message_hash
    if first and second and first.partition(":")[0] == second.partition(":")[0]:
        return first == second
    return None if one.text is None or other.text is None else one.text == other.text


def _tries_again(first: Turn, turn: Turn) -> bool:
    wait = turn.start - first.end
    # A time-out in the middle of a stream looks like the user's stop, but is tried again at once.
    broke_off = first.failed or (first.status == "cancelled" and wait < _TOO_QUICK_TO_TYPE)
    if not (broke_off or wait < 0) or wait > _LONGEST_WAIT or turn.task_id != first.task_id:
        return False
    if (same := _same_message(first, turn)) is not None:
        return same
    if (first.features, first.language, first.task_type) != (turn.features, turn.language, turn.task_type):
        return False
    if not first.failed:
        # A queue that tires of waiting hands the job out again while the first worker is still at it.
        return bool(turn.features) and (first.signals, first.probabilities) == (
            turn.signals,
            turn.probabilities,
        )
    if not turn.features:
        return turn.id == first.id or (wait < _TOO_QUICK_TO_TYPE and turn.signals == first.signals)
    # A retry may be read without the answer before it, and so lose a signal.
    says_no_more = (turn.signals or frozenset()) <= (first.signals or frozenset())
    return says_no_more or REPEATS in turn.cues or wait < _TOO_QUICK_TO_TYPE
