"""Gives each peer a throw-away environment, since their OpenTelemetry pins conflict."""

import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.peers import phoenix_server
from benchmarks.peers.setups import PEERS

_UV = (sys.executable, "-m", "uv", "--quiet")


def main() -> None:
    phoenix_server.main()
    for name, peer in PEERS.items():
        with TemporaryDirectory(prefix=f"netlift-{name}-") as folder:
            python = Path(folder, "bin", "python")
            subprocess.run([*_UV, "venv", "--python", sys.executable, folder], check=True)
            subprocess.run(
                [*_UV, "pip", "install", "--python", python, peer.requirement, *peer.undeclared], check=True
            )
            subprocess.run([python, "-m", "benchmarks.peers.run", name], check=True)


if __name__ == "__main__":
    main()
