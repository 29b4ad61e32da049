"""Where settings come from: flags, over `NETLIFT_SERVE_*` variables, over a TOML file."""

import os
import tomllib
from collections.abc import Callable, Mapping
from difflib import get_close_matches
from pathlib import Path
from typing import Any, NamedTuple

from pydantic import ValidationError

from netlift_estimator._model.errors import InputError
from netlift_estimator._service.settings import DURATIONS, TOKENS, Settings, flag

# Plain NETLIFT_ would not do: Kubernetes sets NETLIFT_PORT=tcp://... beside a Service named netlift.
_PREFIX = "NETLIFT_SERVE_"
_CONFIG = f"{_PREFIX}CONFIG"

_SECRET_FILES = {f"{name}_file": name for name in (*TOKENS, "backend")}
_KEYS = [*Settings.model_fields, *_SECRET_FILES]
_PATHS = {"data", "models", "prompts", "tls_cert", "tls_key", *_SECRET_FILES}


class _Given(NamedTuple):
    value: Any
    origin: str


_Layer = dict[str, _Given]


def load_settings(config: Path | None = None, **flags: Any) -> Settings:
    """Flags that were not given are None. Errors quote no value, as any might be a misplaced secret."""
    if config is None and os.environ.get(_CONFIG):
        config = Path(os.environ[_CONFIG])
    from_flags = {name: _Given(value, flag(name)) for name, value in flags.items() if value is not None}
    given: _Layer = {}
    for layer in (_file(config) if config else {}, _environment(), from_flags):
        _override(given, layer)
    for key, name in _SECRET_FILES.items():
        if key in given:
            given[name] = _read_secret(given.pop(key))
    origins = {name: each.origin for name, each in given.items()}
    try:
        return Settings.model_validate({name: each.value for name, each in given.items()}, context=origins)
    except ValidationError as error:
        problem = error.errors()[0]
        raise InputError(f"{origins[str(problem['loc'][0])]} is not valid. {problem['msg']}.") from None


def _override(given: _Layer, layer: _Layer) -> None:
    """A secret and the file that holds it are one setting."""
    for key, name in _SECRET_FILES.items():
        if key in layer and name in layer:
            raise InputError(f"{layer[name].origin} and {layer[key].origin} are both set. Keep one.")
        if key in layer or name in layer:
            given.pop(key, None)
            given.pop(name, None)
    given.update(layer)


def _environment() -> _Layer:
    layer = {}
    for variable, value in os.environ.items():
        if variable.startswith(_PREFIX) and variable != _CONFIG and value:
            key = variable.removeprefix(_PREFIX).lower()
            if key not in _KEYS:
                raise _unknown(variable, key, lambda nearest: _PREFIX + nearest.upper())
            layer[key] = _Given(value, variable)
    return layer


def _file(path: Path) -> _Layer:
    try:
        table = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}. Give --config a TOML file.") from None
    except (UnicodeError, RecursionError):
        raise InputError(f"{path}: this is not TOML in UTF-8.") from None
    except ValueError as error:
        raise InputError(f"{path}: this is not valid TOML. {error}") from None
    layer = {}
    for key, value in table.items():
        if key not in _KEYS:
            raise _unknown(f"{path}: {key!r}", _flattened(key, value), str)
        origin = f"{key} in {path}"
        if isinstance(value, bool) and key not in ("allow_unauthenticated", "auto_tune"):
            raise InputError(f"{origin} cannot be true or false.")
        layer[key] = _Given(_as_if_typed(key, value, path), origin)
    return layer


def _flattened(key: str, value: object) -> str:
    """Someone who writes `cert` under `[tls]` means `tls_cert`."""
    return f"{key}_{next(iter(value))}" if isinstance(value, Mapping) and value else key


def _as_if_typed(key: str, value: object, file: Path) -> object:
    if key == "models" and isinstance(value, dict):
        return file
    if key in DURATIONS:
        # A bare 2 must not pass for two seconds.
        return str(value)
    if isinstance(value, str) and (key in _PATHS or (key == "classifier" and value.endswith(".toml"))):
        return str(file.parent / os.path.expanduser(value))  # noqa: PTH111 (Path raises on an unknown ~user)
    return value


def _unknown(place: str, key: str, spell: Callable[[str], str]) -> InputError:
    [nearest] = get_close_matches(key.lower().replace("-", "_"), _KEYS, n=1, cutoff=0)
    return InputError(f"{place} is not a setting. The nearest is {spell(nearest)}.")


def _read_secret(file: _Given) -> _Given:
    try:
        secret = Path(file.value).read_text(encoding="utf-8-sig").strip()
    except OSError as error:
        raise InputError(f"{file.origin}: the file cannot be read. {error.strerror}.") from None
    except (ValueError, TypeError):
        raise InputError(f"{file.origin} must name a text file.") from None
    if not secret:
        raise InputError(f"{file.origin}: the file is empty.")
    return _Given(secret, file.origin)
