"""agent.ts with netlift's decorators. Both get the same arms, signals and scores."""

import json
import subprocess
from pathlib import Path

import netlift

netlift.init(agent="python-agent")


@netlift.tool
def bash(command: str) -> subprocess.CompletedProcess[str]:
    return subprocess.run(["sh", "-c", command], capture_output=True, text=True, check=False)


@netlift.turn
def reply(message: str, commands: list[str], answer: str) -> str:
    for command in commands:
        bash(command)
    return answer


script = json.loads(Path("script.json").read_text())

for number in range(24):
    with netlift.session(f"chat-{number}", user=f"user-{number}"):
        arm = netlift.assign("model", {"large": 1, "small": 2}, experiment="december")
        for step in script[arm][number % len(script[arm])]:
            reply(**step)
