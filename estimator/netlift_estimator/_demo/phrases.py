"""What simulated users type."""

import random

_JOBS = (
    "fix the failing test in {name}.py",
    "add a function that parses the {name} config",
    "refactor the {name} module",
    "write a script that removes duplicate rows from the {name} database",
    "add logging to the {name} endpoint",
    "write unit tests for the {name} API",
    "add a retry to the {name} client in worker.py",
    "migrate the {name} queries to the new schema",
)
_NAMES = ("billing", "search", "export", "signup", "inventory", "payroll", "calendar", "shipping")
_OPENINGS = ("{job}", "Please {job}.", "Can you {job}?", "I need you to {job}.", "hi, could you {job}")
_FOLLOW_UPS = ("Now {job}.", "Next, {job}", "Now please {job}.", "New task: {job}", "Can you now {job}?")
_DEMANDS = (
    "It has to stay compatible with last year's format.",
    "Three other teams depend on it, and each of them uses it in a slightly different way.",
    "The input can hold a few million records.",
    "Dates come in several time zones, and some are blank.",
    "Keep the old behaviour available behind a switch, since two customers rely on it.",
    "Nobody here remembers why it was set up like this.",
)
_TRACEBACK = (
    "Traceback (most recent call last):\n  File \"{name}.py\", line {line}, in load\nKeyError: '{name}_id'"
)

APPROVALS = (
    "Perfect, thanks!",
    "That works.",
    "great, thank you",
    "Looks good to me.",
    "Nice, that fixed it.",
    "LGTM",
    "Exactly what I needed, thanks.",
    "works now 👍",
)
ACCEPTANCES = (
    "commit it",
    "Commit and push.",
    "ok, open a PR",
    "push it to the branch",
    "merged",
    "commit this please",
)
QUESTIONS = (
    "Which files did that touch?",
    "How do I run it?",
    "What does the second function do?",
    "yes, go ahead",
    "Is that covered by a test?",
)
CORRECTIONS = (
    "No, I meant the other file.",
    "That's not what I asked for. Undo it.",
    "no, use the staging data instead",
    "Wrong one, revert that.",
    "Thanks, but I said only the last quarter.",
)
COMPLAINTS = (
    "still broken",
    "It doesn't work.",
    "That's wrong.",
    "Same error again.",
    "why did you delete that?",
)


def first_request(rng: random.Random) -> str:
    """A job with up to six further demands, and at times a traceback."""
    message = " ".join(
        [_request(rng, _OPENINGS), *rng.sample(_DEMANDS, rng.choice((0, 0, 0, 0, 1, 3, 4, 5, 6)))]
    )
    if rng.random() < 0.25:
        message += "\n" + _TRACEBACK.format(name=rng.choice(_NAMES), line=rng.randint(3, 400))
    return message


def next_request(rng: random.Random) -> str:
    return _request(rng, _FOLLOW_UPS)


def _request(rng: random.Random, forms: tuple[str, ...]) -> str:
    return rng.choice(forms).format(job=rng.choice(_JOBS).format(name=rng.choice(_NAMES)))
