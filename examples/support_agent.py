"""A scripted support agent and its help desk, for docs/guides/switch-to-a-cheaper-model.md.

`chats` plays the last two weeks of conversations under a simulated clock. `tickets` is the help desk, which
knows three days after each whether it was resolved. No language model is called.
"""

import csv
import random
import sys
import time
from pathlib import Path

import netlift

try:
    import time_machine
except ModuleNotFoundError:
    sys.exit("This script simulates its clock. Run: pip install time-machine")

DAY, DAYS, CHATS = 86_400, 14, 9_000
TICKETS = Path("tickets.csv")
QUESTIONS = ["Where is my order?", "I was charged twice.", "How do I add a seat?", "Single sign-on fails."]
# The truth, which netlift is not told.
RESOLVES = {"large": {"standard": 0.85, "enterprise": 0.85}, "small": {"standard": 0.9, "enterprise": 0.72}}
SECONDS = {"large": 4.0, "small": 1.5}

chance = random.Random(7)


@netlift.turn
def reply(message: str, model: str, clock: time_machine.Traveller) -> str:
    clock.shift(SECONDS[model] * chance.lognormvariate(0, 0.3))
    netlift.usage(input_tokens=chance.randint(1500, 4500), output_tokens=chance.randint(100, 500))
    return "I have looked into it. Here is what to do."


def chats() -> None:
    netlift.init(agent="support")
    first = time.time() - DAYS * DAY
    with time_machine.travel(first, tick=False) as clock, TICKETS.open("w", newline="") as file:
        for number in range(CHATS):
            id, opened = f"chat-{number}", first + number * DAYS * DAY / CHATS
            plan = "enterprise" if chance.random() < 0.15 else "standard"
            clock.move_to(opened)
            with netlift.session(id, user=f"customer-{number}", features={"plan": plan}):
                model = netlift.assign("model", ["large", "small"], experiment="cheaper")
                reply(chance.choice(QUESTIONS), model, clock)
            csv.writer(file).writerow([id, opened, chance.random() < RESOLVES[model][plan]])
            keep_pace(number)


def tickets() -> None:
    netlift.init(agent="help-desk")
    now = time.time()
    with time_machine.travel(now, tick=False) as clock, TICKETS.open(newline="") as file:
        for number, (id, opened, resolved) in enumerate(csv.reader(file)):
            if (closed := float(opened) + 3 * DAY) < now:
                clock.move_to(closed)
                netlift.outcome("resolved", resolved == "True", session=id)
            keep_pace(number)


def keep_pace(number: int) -> None:
    """Two weeks in a few seconds would overrun the queue of spans."""
    if number % 500 == 0:
        netlift.flush()


if __name__ == "__main__":
    jobs = {"chats": chats, "tickets": tickets}
    if len(sys.argv) != 2 or sys.argv[1] not in jobs:
        sys.exit("Give one of: chats, tickets")
    jobs[sys.argv[1]]()
    netlift.shutdown()
