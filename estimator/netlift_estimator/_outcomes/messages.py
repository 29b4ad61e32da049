"""What one message says of the work before it, as chances: its signals, weighed with what surrounds it."""

from collections.abc import Sequence

from netlift._shared.shell.acts import SHIP
from netlift._shared.signals.cues import CONCEDES, REPAIRS, REPEATS
from netlift_estimator._model.event import REJECTED
from netlift_estimator._model.outcome_model import OutcomeModel
from netlift_estimator._model.session import Turn
from netlift_estimator._outcomes.outcome_model import Inputs, chance, log_odds

POSITIVE = frozenset({"confirm", "praise"})
APPROVING = POSITIVE | {"accept"}
NEGATIVE = frozenset({"complaint", "correction"})
BOUNDARY_FROM = 0.38
NEUTRAL = 0.12
"""Ordinary questions and answers stay below this chance of being an objection."""


def is_stopped(turn: Turn) -> bool:
    return turn.interrupted or turn.status == "cancelled"


def is_withdrawn(turn: Turn) -> bool:
    """Stopped before the agent said or did anything, as people do to retype their message."""
    return not (turn.answered or turn.tools or turn.tokens) and is_stopped(turn)


def was_rejected(turn: Turn) -> bool:
    return REJECTED in [call.kind for call in turn.tools]


def did(turn: Turn, act: str) -> bool:
    """A sub-agent's commands count too, as agents often hand a commit to one."""
    return bool([call for call in turn.tools if act in call.acts and call.succeeded])


def boundary_inputs(before: Turn, turn: Turn) -> Inputs:
    return {
        "after_shipping": did(before, SHIP),
        "after_stopping": is_stopped(before),
        "concedes": CONCEDES in turn.cues,
        "continuity": _continuity(turn),
        "new_task": log_odds((turn.probabilities or {}).get("new_task", 0)),
        "after_accepting": (before.probabilities or {}).get("accept", 0),
    }


def opens_task(before: Turn, turn: Turn, model: OutcomeModel) -> bool:
    if turn.signals is None or (REPEATS in turn.cues and before.answered):
        return False
    if turn.probabilities is None:
        # A correction, or a message that stops the agent, asks for more work on the same task.
        return "new_task" in turn.signals and "correction" not in turn.signals and not is_stopped(before)
    if "new_task" in turn.signals and turn.signals & POSITIVE and not turn.signals & NEGATIVE:
        return True
    return chance(model.boundary, boundary_inputs(before, turn)) >= BOUNDARY_FROM


def attempts(turns: Sequence[Turn]) -> list[list[Turn]]:
    """Groups the turns of a message that was typed or sent again. The last of each group speaks for it."""
    groups: list[list[Turn]] = []
    for turn in turns:
        if groups and _is_retry(groups[-1][-1], turn):
            groups[-1].append(turn)
        else:
            groups.append([turn])
    return groups


def _is_retry(before: Turn, turn: Turn) -> bool:
    """Where the words were not compared, a message of the same length and form after a failure will do."""
    if (before.status == "ok" and not before.interrupted) or turn.task_id not in (None, before.task_id):
        return False
    alike = bool(turn.features) and turn.features == before.features
    return is_withdrawn(before) or (before.status != "ok" and (REPEATS in turn.cues or alike))


def objection_inputs(before: Turn, turn: Turn) -> Inputs:
    said = turn.probabilities
    inputs = {
        "concedes": CONCEDES in turn.cues,
        "repairs": REPAIRS in turn.cues,
        "repeats": REPEATS in turn.cues and before.answered,
        # It only tips a message whose own words leave room for doubt.
        "continuity": _continuity(turn) * (1 - (said.get("negative", 0) if said else 0)),
    }
    if said is None:
        signals = turn.signals or ()
        inputs["labels_only"] = 1
        inputs["labelled_complaint"] = "complaint" in signals
        inputs["labelled_correction"] = "correction" in signals
    else:
        for name in ("complaint", "negative", "new_task", "accept"):
            inputs[name] = log_odds(said.get(name, 0))
    return inputs


def objection(before: Turn, turn: Turn, model: OutcomeModel) -> float:
    """From 0, for any message that is no likelier to object than an ordinary question, to 1."""
    if turn.signals is None:
        return 0.0
    return max(0.0, (chance(model.objection, objection_inputs(before, turn)) - NEUTRAL) / (1 - NEUTRAL))


def _continuity(turn: Turn) -> float:
    """In standard deviations from the usual, which a turn without it is taken to have."""
    return 0.0 if turn.continuity is None else (turn.continuity - 0.37) / 0.16
