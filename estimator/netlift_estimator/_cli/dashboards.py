"""`netlift dashboards`."""

from pathlib import Path
from typing import Annotated

import typer

from netlift_estimator._model.errors import InputError
from netlift_estimator._views.console import printable

_PACKAGE = Path(__file__).parents[1]
_PATTERNS = ("dashboards/*.json", "provisioning/*/*.yaml", "alerts/*.yaml", "prometheus.yaml")


def dashboards(
    folder: Annotated[Path, typer.Argument(help="Where to write them. It is made if need be.")],
    force: Annotated[bool, typer.Option("--force", help="Replace files that differ.")] = False,
) -> None:
    """Write out the Grafana dashboards, their provisioning, and the Prometheus job and alert rules."""
    files = {folder / name: content for name, content in _shipped().items()}
    try:
        edited = [path for path, content in files.items() if path.exists() and path.read_bytes() != content]
        if edited and not force:
            raise InputError(
                f"{edited[0]} differs from this release's, so nothing was written. "
                "Give another folder, or --force to replace it."
            )
        for path, content in files.items():
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(content)
            print(printable(str(path)))
    except OSError as error:
        raise InputError(f"{error.filename}: {error.strerror}. Give a folder that can be written.") from error


def _shipped() -> dict[Path, bytes]:
    # A wheel holds the files in the package. An editable install has them in its checkout.
    root = _PACKAGE / "_grafana" if (_PACKAGE / "_grafana").is_dir() else _PACKAGE.parents[1] / "grafana"
    return {
        path.relative_to(root): path.read_bytes() for each in _PATTERNS for path in sorted(root.glob(each))
    }
