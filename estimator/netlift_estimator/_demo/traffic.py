"""Simulated users, talking to the scripted agent."""

import random
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import netlift
from netlift_estimator._demo import phrases, world
from netlift_estimator._demo.agent import Agent

_SESSIONS_PER_USER = 4


class Played(NamedTuple):
    """What only the simulator knows of a session."""

    id: str
    hardness: float
    endings: list[str]


def play_sessions(count: int, seed: int, folder: Path) -> Iterator[Played]:
    """Plays one session per step."""
    rng = random.Random(seed)
    agent = Agent(folder, rng)
    for number in range(count):
        request = phrases.first_request(rng)
        played = Played(f"chat-{number}", world.difficulty(request), [])
        model = world.route(rng, played.hardness)
        with netlift.session(played.id, user=f"user-{rng.randrange(count // _SESSIONS_PER_USER + 1)}"):
            netlift.observe("model", model.name)
            while not played.endings or rng.random() < world.ASKS_FOR_MORE:
                played.endings.append(_play_task(rng, agent, model, request, played.hardness))
                _react(rng, agent, played.endings[-1])
                request = phrases.next_request(rng)
        yield played


def _play_task(rng: random.Random, agent: Agent, model: world.Model, request: str, hardness: float) -> str:
    """Returns how it went, as a key of `world.WORTH`."""
    agent.reply(request, model)
    if not agent.stuck and rng.random() < world.first_try(model, hardness):
        return "clean"
    if rng.random() >= world.OBJECTS:
        return "left in silence"
    agent.reply(rng.choice(phrases.CORRECTIONS + 2 * phrases.COMPLAINTS), model)
    return "reworked" if not agent.stuck and rng.random() < model.steerability else "given up"


def _react(rng: random.Random, agent: Agent, ending: str) -> None:
    if rng.random() < world.ASKS_A_QUESTION:
        agent.reply(rng.choice(phrases.QUESTIONS), None)
    if ending == "given up":
        agent.reply(rng.choice(phrases.COMPLAINTS), None)
    elif world.WORTH[ending]:
        for chance, words in ((world.SAYS_THANKS, phrases.APPROVALS), (world.ACCEPTS, phrases.ACCEPTANCES)):
            if rng.random() < chance:
                agent.reply(rng.choice(words), None)
