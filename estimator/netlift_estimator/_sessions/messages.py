"""What one message says of the work before it, as chances: its signals, weighed with what surrounds it."""

import math

from netlift._shell.acts import SHIP
from netlift._signals.cues import CONCEDES, REPAIRS, REPEATS
from netlift_estimator._sessions.model import Turn
from netlift_estimator._sessions.outcome_model import Inputs, OutcomeModel, chance, log_odds
from netlift_estimator._spans import SECOND

POSITIVE = frozenset({"confirm", "praise"})
APPROVING = POSITIVE | {"accept"}
NEGATIVE = frozenset({"complaint", "correction"})


def is_stopped(turn: Turn) -> bool:
    return turn.interrupted or turn.status == "cancelled"


def is_withdrawn(turn: Turn) -> bool:
    """Stopped before the agent said or did anything, as people do to retype their message."""
    return is_stopped(turn) and not (turn.answered or turn.tools or turn.tokens)


def was_rejected(turn: Turn) -> bool:
    return any(call.kind == "rejected" for call in turn.tools)


def did(turn: Turn, act: str) -> bool:
    """A sub-agent's commands count too, as agents often hand a commit to one."""
    return any(act in call.acts and call.status == "ok" for call in turn.tools)


def boundary_inputs(before: Turn, turn: Turn) -> Inputs:
    said, earlier = turn.probabilities or {}, before.probabilities or {}
    return {
        "new_task": log_odds(said.get("new_task", 0)),
        "negative": log_odds(said.get("negative", 0)),
        "after_shipping": did(before, SHIP),
        "after_accepting": earlier.get("accept", 0),
        "after_stopping": is_stopped(before),
        "pause": math.log1p(min(max(turn.start - before.end, 0) / SECOND / 60, 600)),
        "mending": bool(turn.cues),
    }


def opens_task(before: Turn, turn: Turn, model: OutcomeModel) -> bool:
    if turn.signals is None or is_withdrawn(before) or REPEATS in turn.cues:
        return False
    if turn.probabilities is None:
        # A correction asks for more work on the same task, whatever else the message asks for.
        return "new_task" in turn.signals and "correction" not in turn.signals
    return chance(model.boundary, boundary_inputs(before, turn)) >= BOUNDARY_FROM


BOUNDARY_FROM = 0.4


def objection_inputs(before: Turn, turn: Turn) -> Inputs:
    context = {
        "concedes": CONCEDES in turn.cues,
        "repairs": REPAIRS in turn.cues,
        "repeats": REPEATS in turn.cues,
        "after_stopping": is_stopped(before) or was_rejected(before),
    }
    if (said := turn.probabilities) is None:
        signals = turn.signals or frozenset()
        return context | {
            "labels_only": 1,
            "labelled_complaint": "complaint" in signals,
            "labelled_correction": "correction" in signals,
        }
    return context | {name: log_odds(said.get(name, 0)) for name in ("complaint", "negative", "new_task")}


def objection(before: Turn, turn: Turn, model: OutcomeModel) -> float:
    """From 0, for any message that is no likelier to object than an ordinary question, to 1."""
    if turn.signals is None or is_withdrawn(before):
        return 0.0
    return max(0.0, (chance(model.objection, objection_inputs(before, turn)) - NEUTRAL) / (1 - NEUTRAL))


NEUTRAL = 0.12
