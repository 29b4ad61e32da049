"""Which work is coding, where a silent user mostly means success.

How a model works never decides it for its own session, or running a command would raise a score.
"""

from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import replace

from netlift_estimator._model.session import Session, Turn

_CODING_AGENTS = ("claude-code", "codex", "gemini-cli", "opencode", "copilot-cli")
# Many other names start like these.
_SHORT_NAMES = ("cursor", "pi")


def is_coding(session: Session) -> bool:
    asked = session.turns[0].task_type == "coding"
    return asked or session.of_coding_agent or is_known_agent(session)


def is_known_agent(session: Session) -> bool:
    return session.agent.startswith(_CODING_AGENTS) or session.agent in _SHORT_NAMES


def shows_coding(session: Session) -> bool:
    return session.turns[0].task_type == "coding" or does_coding(session.turns)


def does_coding(turns: Iterable[Turn]) -> bool:
    """They run a test, a build or a commit that does not fail."""
    return any(call.acts and call.status == "ok" for turn in turns for call in turn.tools)


def coding_agents(sessions: Mapping[tuple[str, bool], int]) -> set[str]:
    """Takes sessions counted by agent and `shows_coding`. Half of an agent's sessions will do."""
    balance: Counter[str] = Counter()
    for (agent, shown), count in sessions.items():
        balance[agent] += count if shown else -count
    return {agent for agent, lead in balance.items() if lead >= 0}


def marked(session: Session, agents: Collection[str]) -> Session:
    return replace(session, of_coding_agent=True) if session.agent in agents else session


def all_marked(sessions: Sequence[Session]) -> list[Session]:
    agents = coding_agents(Counter((session.agent, shows_coding(session)) for session in sessions))
    return [marked(session, agents) for session in sessions]
