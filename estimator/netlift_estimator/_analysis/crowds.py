"""Bounds on the agents, components and features of a run, as senders can make up any number."""

import re
from collections import Counter, defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field

from netlift_estimator._model.column import commonest_first
from netlift_estimator._model.ids import shown
from netlift_estimator._stats.refusals import MIN_SESSIONS

MOST_AGENTS = 200
MOST_COMPONENTS = 50
"""Of each agent, as are the features."""
MOST_FEATURES = 100
MOST_ALIKE = 20
KEPT_OF_ALIKE = 5
"""Of more names than `MOST_ALIKE` with one stem, so many are estimated even with too few sessions."""

# Kubernetes makes up names of these characters.
_RANDOM = "[bcdfghj-np-tv-xz24-9]"
_POD = re.compile(rf"-{_RANDOM}{{8,10}}-{_RANDOM}{{5}}$")
_GENERATED = re.compile(rf"(?<![a-z0-9])(?:[a-z]*+\d|{_RANDOM}{{5}}$)", re.IGNORECASE)
"""Where a name's stem ends: at the first word with a digit, or at a pod's suffix."""
_ONE_NAME = (
    "service.name probably holds the name of a pod or a host. Give all instances of an agent one name."
)


@dataclass(slots=True)
class Crowds:
    """What a run leaves out."""

    warnings: list[str] = field(default_factory=list)
    omitted: Counter[str] = field(default_factory=Counter)
    """How many agents and components."""

    def agents(self, sessions: Mapping[str, int]) -> set[str]:
        """Those to estimate, given the sessions of each."""
        kept = _chosen(sessions, MOST_AGENTS)
        if len(kept) < len(sessions):
            self.omitted["agent"] += len(sessions) - len(kept)
            self.warnings.append(f"{_left_out('agents', sessions, kept)} {_ONE_NAME}")
        elif pods := next(filter(_are_instances, _by_stem(sessions)), None):
            self.warnings.append(
                f"{len(pods):,} agents with names such as {' and '.join(map(shown, pods[:2]))} are estimated "
                f"apart. {_ONE_NAME}"
            )
        return kept

    def narrowed(
        self, agent: str, drawn: Mapping[str, int], known: Mapping[str, int]
    ) -> tuple[set[str], set[str]]:
        """The components and features to estimate, given one agent's sessions with each."""
        components, features = _chosen(drawn, MOST_COMPONENTS), set(commonest_first(known)[:MOST_FEATURES])
        if len(components) < len(drawn):
            self.omitted["component"] += len(drawn) - len(components)
            self.warnings.append(
                f"{agent}: {_left_out('components', drawn, components)} Their names probably hold an id. "
                "Name what is chosen, such as model or prompt."
            )
        if len(features) < len(known):
            self.warnings.append(
                f"{agent}: {_left_out('features', known, features)} Their names probably hold a value. "
                "Put that in the feature's value."
            )
        return components, features


def _chosen(sessions: Mapping[str, int], most: int) -> set[str]:
    """Stems take turns, so that one sender's many names cannot crowd out another's."""
    queue = sorted(
        (turn, -sessions[name], name)
        for names in _by_stem(sessions)
        for turn, name in enumerate(names)
        if len(names) <= MOST_ALIKE or turn < KEPT_OF_ALIKE or sessions[name] >= MIN_SESSIONS
    )
    return {name for _, _, name in queue[:most]}


def _by_stem(sessions: Mapping[str, int]) -> list[list[str]]:
    """The names that begin alike, each group with its busiest first."""
    alike = defaultdict(list)
    for name in commonest_first(sessions):
        alike[name[: found.start()] if (found := _GENERATED.search(name)) else name].append(name)
    return list(alike.values())


def _are_instances(names: list[str]) -> bool:
    return len(names) > MOST_ALIKE or sum(bool(_POD.search(name)) for name in names) > 1


def _left_out(things: str, sessions: Mapping[str, int], kept: set[str]) -> str:
    gone = [name for name in commonest_first(sessions) if name not in kept]
    return (
        f"{len(gone):,} of {len(sessions):,} {things} are left out, such as "
        f"{' and '.join(map(shown, gone[:2]))}, each with at most {sessions[gone[0]]:,} session(s)."
    )
