"""Why each signal of a turn fired."""

from collections.abc import Sequence

from netlift_estimator._labels.labeller import Labeller
from netlift_estimator._model.session import Turn
from netlift_estimator._outcomes.messages import is_withdrawn, was_rejected


def why_signals(turns: Sequence[Turn], number: int, labeller: Labeller) -> dict[str, str]:
    """The message's signals, if there is work for it to judge, and what the user did during the turn."""
    turn = turns[number]
    why = _of_message(turn, labeller) if number and not is_withdrawn(turns[number - 1]) else {}
    retyped = is_withdrawn(turn) and number + 1 < len(turns)
    done = ["the user interrupted this turn"] * (turn.interrupted and not retyped)
    done += ["the user rejected a tool call in this turn"] * was_rejected(turn)
    if done:
        why["correction"] = "; ".join(filter(None, [why.get("correction"), *done]))
    return dict(sorted(why.items()))


def _of_message(turn: Turn, labeller: Labeller) -> dict[str, str]:
    if not turn.signals:
        return {}
    version = turn.classifier or "an unnamed version"
    if turn.text is None:
        return dict.fromkeys(turn.signals, f"classified by {version}; no text was kept")
    if version != labeller.classifier.version:
        return dict.fromkeys(turn.signals, f"classified by {version}; --classifier reads the text again")
    # Reasons quote the user, so no span holds them, and they are found anew.
    reasons = labeller.explain(turn.text)
    unseen = "follows from the agent's previous answer, or from text that was cut or redacted"
    return {signal: reasons.get(signal, unseen) for signal in turn.signals}
