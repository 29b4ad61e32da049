"""The sessions that an experiment has counted, from every service that shares its history.

They outlive the services' windows. A session keeps its place, and takes its newest outcomes, so that a late
complaint or vote still counts.
"""

from collections import Counter
from collections.abc import Iterable
from dataclasses import replace
from hashlib import blake2b

import msgspec
import numpy as np

from netlift_estimator._model.errors import InputError
from netlift_estimator._model.ids import is_scheduled, outsized
from netlift_estimator._pipeline.scores import Scores
from netlift_estimator._stats.promotion import CHALLENGER, INCUMBENT, Plan, Sample
from netlift_estimator._tuning.history import Trial
from netlift_estimator._tuning.traffic import failures_of

MOST_SEEN = 2 * Plan().most_sessions


class _Count(msgspec.Struct, array_like=True, gc=False):
    user: str
    end: int
    arm: int
    probabilities: tuple[float, float]
    failures: tuple[float, float, float]
    cluster: bool


class Counts:
    def __init__(self, trial: Trial, stored: bytes = b"") -> None:
        self._trial = trial
        try:
            self._sessions = msgspec.msgpack.decode(stored, type=dict[str, _Count]) if stored else {}
        except msgspec.DecodeError as error:
            raise InputError("Its counted sessions are damaged. Stop it, and start it again.") from error

    def __len__(self) -> int:
        return len(self._sessions)

    def __bytes__(self) -> bytes:
        return msgspec.msgpack.encode(self._sessions)

    def add(self, sessions: Scores, component: str) -> None:
        trial = self._trial
        arms = {trial.incumbent: INCUMBENT, trial.challenger: CHALLENGER}
        ids, named = sessions.id.tolist(), sessions.has_user.tolist()
        users = [
            f"user:{user}" if has_user else f"session:{id}"
            for id, user, has_user in zip(ids, sessions.user.tolist(), named, strict=True)
        ]
        met = sessions.troubles.having(trial.cluster) if trial.cluster else np.zeros(len(ids), bool)
        columns = sessions.end.tolist(), sessions.arms(component).tolist(), failures_of(sessions).tolist()
        for id, user, has_cluster, end, drawn, failures in zip(
            ids, users, met.tolist(), *columns, strict=True
        ):
            known = self._sessions.get(key := self._hash(id))
            # A service that got only a session's start must not undo what another knows of its end.
            if end < known.end if known else len(self) >= MOST_SEEN:
                continue
            chances = drawn.probabilities or {}
            # Those of a session that is known to have got one of the two.
            pair = chances.get(trial.incumbent, 0), chances.get(trial.challenger, 0)
            both = sum(pair) if trial.race else 1
            self._sessions[key] = _Count(
                key if trial.by_session else self._hash(user),
                end,
                arms.get(drawn.arm, -1),
                (pair[0] / both, pair[1] / both),
                tuple(failures),
                has_cluster,
            )

    def remove(self, sessions: Iterable[str], users: Iterable[str]) -> None:
        """By their ids. A user's sessions may have been counted at another service."""
        ids, named = set(map(self._hash, sessions)), {self._hash(f"user:{user}") for user in users}
        self._sessions = {k: v for k, v in self._sessions.items() if k not in ids and v.user not in named}

    def sample(self) -> Sample:
        counts = self._sessions.values()
        failed, first, worst = np.array([each.failures for each in counts]).reshape(-1, 3).T
        return Sample(
            np.array([each.arm for each in counts], dtype=np.intp),
            np.array([each.probabilities for each in counts]).reshape(-1, 2),
            [each.user for each in counts],
            failed,
            first,
            worst,
            np.array([each.cluster for each in counts], dtype=np.float64) if self._trial.cluster else None,
        )

    def as_many_people(self) -> Sample | None:
        """The sample, with each session of a shared user id as a person's own. None without such an id."""
        counts = self._sessions.values()
        shared = {
            user
            for user in outsized(Counter(each.user for each in counts))
            if not is_scheduled([each.end for each in counts if each.user == user])
        }
        if not shared:
            return None
        users = [key if each.user in shared else each.user for key, each in self._sessions.items()]
        return replace(self.sample(), user=users)

    def _hash(self, name: str) -> str:
        """Of fixed size, so that the history stays small and names nobody."""
        return blake2b(f"{self._trial.id}\0{name}".encode(errors="surrogatepass"), digest_size=6).hexdigest()
