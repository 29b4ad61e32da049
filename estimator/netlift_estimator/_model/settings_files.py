"""The TOML files of `--config` and `--models`, which may be one file."""

import tomllib
from pathlib import Path
from typing import Any

from netlift_estimator._model.errors import InputError

SERVICE_KEYS = frozenset(
    {
        *("data", "host", "port", "otlp_grpc_port", "otlp_http_port", "max_request_bytes"),
        *("interval", "horizon", "window", "look_back", "retention", "session_retention"),
        *("backend", "backend_file", "classifier", "models", "prompts", "prompt_lead", "auto_tune"),
        *("labels_only", "where", "webhook", "webhook_file", "outcomes", "headline", "segments"),
        *("public_url", "trace_url", "measure", "judge_endpoint", "judge_model", "judge_api"),
        *("judge_criteria", "judge_share", "judge_limit", "judge_budget", "workers", "cluster"),
        *("read_token", "write_token", "tune_token"),
        *("read_token_file", "write_token_file", "tune_token_file"),
        *("allow_unauthenticated", "allowed_hosts", "tls_cert", "tls_key", "push_endpoint", "push_headers"),
    }
)
"""The service's settings, which `--models` must tell from misspelt keys. A test holds them to `Settings`."""


def read_toml(path: Path, flag: str) -> dict[str, Any]:
    """The file's top table. `flag` is the option that names such a file."""
    try:
        return tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}. Give {flag} a TOML file.") from None
    except (UnicodeError, RecursionError):
        raise InputError(f"{path}: this is not TOML in UTF-8.") from None
    except ValueError as error:
        raise InputError(f"{path}: this is not valid TOML. {error}") from None
