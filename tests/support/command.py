import subprocess
import sys

NETLIFT = [sys.executable, "-m", "netlift_estimator"]


def netlift(*arguments, timeout=120, under=(), **options):
    """Runs the command as a user would."""
    command = [*map(str, under), *NETLIFT, *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, timeout=timeout, check=False, **options)
