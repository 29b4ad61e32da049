"""A scripted agent with a bad habit, which follows its prompt, and simulated users who talk to it."""

import random
import subprocess
import sys
from pathlib import Path

import netlift
from netlift_estimator._demo import phrases

SYSTEM = "You are a data assistant. Answer by running commands in the project folder."
MODEL = "scripted"

_NEEDS_PYTHON = 0.6
_RECOVERS = 0.6
_REACTS = 0.5


class HabitAgent:
    """It types `python`, and its folder has only `python3`."""

    def __init__(self, folder: Path, seed: int) -> None:
        (folder / "bin").mkdir(parents=True)
        (folder / "bin" / "python3").symlink_to(Path(sys.executable).resolve())
        (folder / "total.py").write_text("print(12 + 7)\n")
        self._folder, self._rng = folder, random.Random(seed)
        self.sessions = 0

    @netlift.tool(kind="shell")
    def bash(self, command: str) -> subprocess.CompletedProcess[str]:
        only_ours = {"PATH": str(self._folder / "bin")}
        return subprocess.run(
            command, shell=True, cwd=self._folder, env=only_ours, capture_output=True, text=True, check=False
        )

    @netlift.turn
    def reply(self, message: str, prompt: str | None) -> str:
        """Without a prompt there is nothing to do but be polite."""
        if prompt is None:
            return "Noted."
        if self._rng.random() >= _NEEDS_PYTHON:
            return self.bash("echo *.py").stdout
        result = self.bash(f"{'python3' if 'Use `python3`' in prompt else 'python'} -S total.py")
        if result.returncode and self._rng.random() < _RECOVERS:
            result = self.bash("python3 -S total.py")
        return result.stdout

    def serve(self, sessions: int) -> None:
        for _ in range(sessions):
            self.sessions += 1
            with netlift.session(f"chat-{self.sessions}", user=f"user-{self._rng.randrange(2000)}"):
                netlift.observe("model", MODEL)
                answer = self.reply(
                    phrases.first_request(self._rng), netlift.prompt("system", default=SYSTEM)
                )
                if self._rng.random() < _REACTS:
                    self.reply(self._rng.choice(phrases.APPROVALS if answer else phrases.COMPLAINTS), None)
