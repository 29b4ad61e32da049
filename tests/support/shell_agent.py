"""A decorated agent that runs real commands for scripted users, and prints what happened in each session.

Run it as a program in an empty folder. The models differ only in how often things go well.
"""

import json
import random
import subprocess
from pathlib import Path

import netlift

SESSIONS = 640
USERS = 160
TRAFFIC = {"steady": 0.485, "sloppy": 0.485, "rare": 0.03}
SKILL = {"steady": 0.85, "sloppy": 0.4, "rare": 0.6}


@netlift.tool(kind="shell")
def bash(command):
    return subprocess.run(["bash", "-c", command], capture_output=True, text=True, env={"LC_ALL": "C"})


@netlift.turn
def reply(message, commands=()):
    for command in commands:
        bash(command)
    return "Here you are."


def converse(model, dice):
    slipped, searched, corrected = (dice.random() < 0.6 for _ in range(3))
    recovered = slipped and dice.random() < SKILL[model]
    pleased = dice.random() < SKILL[model]
    commands = ["cat notes.txt"]
    commands += ["ls --no-such-option"] * slipped + ["ls"] * recovered + ["grep absent notes.txt"] * searched
    messages = ["No, I meant the CSV files"] * corrected + ["That works" if pleased else "This is useless"]

    reply("List the files in this folder", commands)
    if corrected:
        netlift.feedback("correction")
    for message in messages:
        reply(message)
    # Explicit feedback makes the scores exact.
    netlift.feedback("confirm" if pleased else "complaint")
    return {
        "model": model,
        "turns": 1 + len(messages),
        "commands": len(commands),
        "slipped": slipped,
        "recovered": recovered,
        "searched": searched,
        "corrected": corrected,
        "pleased": pleased,
    }


def main():
    Path("notes.txt").write_text("Nothing to find.\n")
    netlift.init()
    dice = random.Random(1)
    for number in range(SESSIONS):
        with netlift.session(f"chat-{number}", user=f"user-{number % USERS}"):
            print(json.dumps(converse(netlift.assign("model", TRAFFIC), dice)))
        # However busy the machine is, the export queue must not overflow.
        if number % 100 == 99 or number == SESSIONS - 1:
            assert netlift.flush(timeout=60)


if __name__ == "__main__":
    main()
