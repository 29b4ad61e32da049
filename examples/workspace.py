"""The examples' stand-in for a sandbox: a few programs that only read, in a temporary folder."""

import re
import subprocess
import tempfile
from pathlib import Path

FILES = {
    "notes.txt": "Call the bank\nWater the plants\n",
    "todo.txt": "Milk\nEggs\nBread\n",
    "diary.txt": "Dear diary\n",
}
PRIVATE = "diary.txt"
"""The examples that can pause ask before they read it."""
INSTRUCTIONS = "Answer questions about the files in the current folder. Use the shell tool to look."
TOOLS = [
    {
        "type": "function",
        "function": {
            "name": "shell",
            "description": "Run cat, head, ls or wc in the user's folder.",
            "parameters": {
                "type": "object",
                "properties": {"command": {"type": "string"}},
                "required": ["command"],
            },
        },
    }
]
"""For the examples that have no framework to build the schema."""

# No slash, leading dot or long option, so that no argument can name a file outside the folder.
_ALLOWED = re.compile(r"(cat|head|ls|wc)( -[clnw]| \w[\w.]*)*")


def run(command: str) -> str:
    """netlift takes the exit code from the process, or else from the first line of the result."""
    if not _ALLOWED.fullmatch(command):
        return "Exit code: 126\nPermission denied: use cat, head, ls or wc, with plain file names."
    with tempfile.TemporaryDirectory() as folder:
        for name, text in FILES.items():
            Path(folder, name).write_text(text)
        result = subprocess.run(
            command.split(), cwd=folder, input="", capture_output=True, text=True, timeout=10, check=False
        )
    return result.stdout + result.stderr
