"""The entry point of the `netlift` command, which also works far enough to name a missing extra."""

import sys
from importlib.util import find_spec

_EXTRA = ("typer", "rich", "orjson", "numpy", "pandas", "sklearn", "uvicorn")


def main() -> None:
    if not all(map(find_spec, _EXTRA)):
        print(
            "netlift: the command needs the extra [estimator]. In a clone, run: pip install '.[estimator]'",
            file=sys.stderr,
        )
        sys.exit(2)

    from netlift_estimator._cli.app import run

    run()


if __name__ == "__main__":
    main()
