"""Which model gave the answers that each was asked for."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence

from msgspec import Struct

from netlift_estimator._model.likeness import are_alike, is_public
from netlift_estimator._model.session import Assignment, ModelRequest, Turn

_ROUTER = re.compile(r"(?:^|[-_/])(?:auto|router)(?:$|[-_:])", re.IGNORECASE)


class Answer(Struct, frozen=True, gc=False):
    """As one session shows it. Whether it is a fallback takes all of the agent's answers to tell."""

    wanted: str
    asked: str
    """Another than `wanted` if that had failed, or was passed over."""
    responder: str | None
    subagent: bool


def answers_of(turn: Turn, arm: Assignment | None) -> Iterator[tuple[Answer, int]]:
    """Each with its time. Where no calls were recorded, each try stands for one."""
    if not (turn.requests or turn.merged_tries):
        if turn.model and turn.human and not turn.failed:
            yield Answer(turn.model, turn.model, None, False), turn.end
        return
    requests = turn.requests or [
        ModelRequest(each.start, each.end, each.model, failed=each.failed) for each in turn.tries
    ]
    passed_over = arm.arm if arm and _went_to_rivals(turn.requests, arm) else None
    failed: ModelRequest | None = None
    for request in requests:
        if (model := request.model or turn.model) is None:
            continue
        if request.subagent:
            # Sub-agents work side by side, so the call after a failure may be another's.
            if not request.failed:
                yield Answer(model, model, request.responder, True), request.end
        elif request.failed:
            failed = failed or request
        else:
            wanted = model
            if failed and request.start >= failed.end:
                # The session's own model does not stand in for a helper, and a failed turn had no stand-in.
                if not (turn.failed or (arm and arm.arm == model)):
                    wanted = failed.model or turn.model or model
                failed = None
            yield Answer(passed_over or wanted, model, request.responder, False), request.end


def _went_to_rivals(requests: Sequence[ModelRequest], arm: Assignment) -> bool:
    """A gateway stops calling a model that keeps failing."""
    asked = {request.model for request in requests if not request.subagent}
    return bool(asked) and not arm.switched and asked <= (arm.probabilities or {}).keys() - {arm.arm}


class StandIns:
    """Tells one agent's fallbacks from aliases. A team's own name means its commonest responder."""

    def __init__(self, answers: Mapping[Answer, int], aliases: Mapping[str, str]) -> None:
        self._aliases = aliases
        self._asked: Counter[str] = Counter()
        responders: dict[str, Counter[str]] = defaultdict(Counter)
        for answer, times in answers.items():
            self._asked[answer.asked] += times
            self._asked[answer.wanted] += 0
            if answer.responder:
                responders[answer.asked][answer.responder] += times
        self._usual = {
            asked: max(sorted(counts), key=lambda name: (self._alike(asked, name), counts[name]))
            for asked, counts in responders.items()
        }
        self._commonest = [
            name for name, _ in sorted(self._asked.items(), key=lambda item: (-item[1], item[0]))
        ]
        self._found = {answer: other for answer in answers if (other := self._stand_in(answer))}

    @property
    def any(self) -> bool:
        return bool(self._found)

    def of(self, answer: Answer) -> str | None:
        """The model that answered in place of the one that was wanted, if any did."""
        return self._found.get(answer)

    def _stand_in(self, answer: Answer) -> str | None:
        model = answer.asked
        if answer.responder and self._is_foreign(answer.responder, model):
            # Under the name by which the agent asks for it, and not that of its snapshot.
            named = (name for name in self._commonest[:100] if self._alike(name, answer.responder))
            model = next(named, answer.responder)
        elif self._alike(self._meant(answer.wanted), self._meant(model)):
            return None
        return None if self._alike(answer.wanted, model) else model

    def _is_foreign(self, responder: str, asked: str) -> bool:
        if _ROUTER.search(asked) or self._alike(asked, responder):
            return False
        if is_public(responder) and is_public(asked):
            return True
        is_another_group = not is_public(responder) and responder in self._asked
        return is_another_group or not self._alike(self._usual[asked], responder)

    def _meant(self, name: str) -> str:
        return name if is_public(name) else self._usual.get(name, name)

    def _alike(self, one: str, other: str) -> bool:
        return are_alike(one, other) or are_alike(
            self._aliases.get(one, one), self._aliases.get(other, other)
        )
