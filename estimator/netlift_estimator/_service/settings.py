"""Everything that can be set on `netlift serve`."""

import re
from datetime import timedelta
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, SecretStr, ValidationInfo, field_validator, model_validator

from netlift_estimator._http import checked_headers, http_url, parse_headers, without_secrets
from netlift_estimator._model.durations import parse_duration
from netlift_estimator._model.errors import InputError
from netlift_estimator._model.team import Meaning, OutcomeSettings, read_headline, read_meanings
from netlift_estimator._model.where import Where
from netlift_estimator._outcomes.team import built_in_named

DURATIONS = ("interval", "horizon", "window", "look_back", "retention", "session_retention", "prompt_lead")
MOST_SEGMENTS = 5
TOKENS = ("read_token", "write_token", "tune_token")

# Nothing limits the rate of guesses, so a token must be long.
_TOKEN = re.compile(r"[!-~]{16,1024}")
_HOUR = timedelta(hours=1)
_DAY = timedelta(days=1)

Port = Annotated[int, Field(ge=0, le=65535)]


class Settings(BaseModel):
    """The service's settings, with their defaults and checks. `load_settings` fills them in.

    Port 0 picks a free port. The context of validation may say where each value came from.
    """

    model_config = ConfigDict(frozen=True, extra="forbid", hide_input_in_errors=True)

    data: Path = Path("netlift-data")
    host: str = Field(default="127.0.0.1", min_length=1)
    port: Port = 9464
    otlp_grpc_port: Port = 4317
    otlp_http_port: Port = 4318
    interval: timedelta = timedelta(seconds=60)
    horizon: timedelta = timedelta(hours=2)
    window: timedelta = timedelta(days=28)
    backend: str | None = Field(default=None, repr=False)
    """A URL, which may hold a password: never show it whole."""
    # These defaults grow with a long horizon or window. A value that is given and too short is refused.
    look_back: timedelta = Field(
        default_factory=lambda given: _beyond(given, "horizon", 4 * _HOUR, 6 * _HOUR)
    )
    retention: timedelta = Field(default_factory=lambda given: _beyond(given, "window", 2 * _DAY, 30 * _DAY))
    session_retention: timedelta = Field(
        default_factory=lambda given: _beyond(given, "window", 2 * _DAY, 400 * _DAY)
    )
    classifier: str | None = None
    models: Path | None = None
    labels_only: bool = False
    where: tuple[str, ...] = ()
    outcomes: dict[str, Meaning] = Field(default_factory=dict)
    headline: str | None = None
    measure: str | None = None
    segments: tuple[str, ...] = Field(default=(), max_length=MOST_SEGMENTS)
    workers: int | None = Field(default=None, ge=1, le=256)
    """None for one to a core."""
    cluster: str | None = None
    max_request_bytes: int = Field(default=64 << 20, gt=0, le=1 << 30)

    read_token: SecretStr | None = None
    write_token: SecretStr | None = None
    tune_token: SecretStr | None = None
    allow_unauthenticated: bool = False
    allowed_hosts: tuple[str, ...] = ()
    tls_cert: Path | None = None
    tls_key: Path | None = None

    prompts: Path | None = None
    prompt_lead: timedelta = timedelta(seconds=60)
    auto_tune: bool = False

    judge_endpoint: str | None = Field(default=None, repr=False)
    judge_model: str | None = None
    judge_api: Literal["openai", "anthropic"] | None = None
    judge_criteria: Path | None = None
    judge_share: float = Field(default=1, gt=0, le=1)
    judge_limit: int = Field(default=500, gt=0)
    """For any 24 hours, as is the budget."""
    judge_budget: float | None = Field(default=None, gt=0)

    public_url: str | None = None
    trace_url: str | None = None
    webhook: str | None = Field(default=None, repr=False)
    push_endpoint: str | None = Field(default=None, repr=False)
    push_headers: dict[str, str] = Field(default_factory=dict, repr=False)

    @field_validator(*DURATIONS, mode="before")
    @classmethod
    def _read_duration(cls, value: object, info: ValidationInfo) -> object:
        return parse_duration(value, _origin(info)) if isinstance(value, str) else value

    @field_validator(*TOKENS)
    @classmethod
    def _check_token(cls, token: SecretStr | None, info: ValidationInfo) -> SecretStr | None:
        if token is not None and not _TOKEN.fullmatch(token.get_secret_value()):
            raise InputError(
                f"{_origin(info)}: a token is 16 to 1,024 ASCII characters without spaces. "
                "Make one with `openssl rand -hex 32`."
            )
        return token

    @field_validator("allowed_hosts", mode="before")
    @classmethod
    def _read_list(cls, value: object) -> object:
        return value.replace(",", " ").split() if isinstance(value, str) else value

    @property
    def filter(self) -> Where:
        return Where.parse(self.where)

    @field_validator("where", mode="before")
    @classmethod
    def _read_conditions(cls, value: object) -> object:
        """A comma parts two only if another condition follows. `none` drops those that a folder keeps."""
        texts = re.split(r",(?=[^,=]+=)", value) if isinstance(value, str) else value
        return () if texts == ["none"] else texts

    @field_validator("where")
    @classmethod
    def _check_conditions(cls, texts: tuple[str, ...], info: ValidationInfo) -> tuple[str, ...]:
        Where.parse(texts, _origin(info))
        return texts

    @field_validator("segments", mode="before")
    @classmethod
    def _read_segments(cls, value: object) -> object:
        """`none` drops those that a folder keeps."""
        names = (
            [each.strip() for each in value.split(",") if each.strip()] if isinstance(value, str) else value
        )
        return () if names == ["none"] else names

    @property
    def of_outcomes(self) -> OutcomeSettings:
        return OutcomeSettings(self.outcomes, self.headline, self.measure)

    @field_validator("outcomes", mode="before")
    @classmethod
    def _read_outcomes(cls, value: object, info: ValidationInfo) -> object:
        return read_meanings(value, _origin(info))

    @field_validator("headline", mode="before")
    @classmethod
    def _read_headline(cls, value: object, info: ValidationInfo) -> object:
        if value is None:
            return None
        built_in_named(name := read_headline(value, _origin(info)))
        return name

    @field_validator("measure", mode="before")
    @classmethod
    def _read_measure(cls, value: object, info: ValidationInfo) -> object:
        return None if value is None else read_headline(value, _origin(info))

    @field_validator("judge_endpoint")
    @classmethod
    def _check_judge_endpoint(cls, url: str | None, info: ValidationInfo) -> str | None:
        return url and http_url(url, _origin(info), "http://localhost:11434/v1")

    @field_validator("webhook")
    @classmethod
    def _check_webhook(cls, url: str | None, info: ValidationInfo) -> str | None:
        if url is not None:
            http_url(url, _origin(info), "https://hooks.slack.com/services/...")
        return url

    @field_validator("public_url")
    @classmethod
    def _check_public_url(cls, url: str | None, info: ValidationInfo) -> str | None:
        """It is published, so it keeps no password."""
        if url is None:
            return None
        return without_secrets(http_url(url, _origin(info), "https://netlift.example.com")).rstrip("/")

    @field_validator("trace_url")
    @classmethod
    def _check_trace_url(cls, url: str | None, info: ValidationInfo) -> str | None:
        return checked_trace_url(url, _origin(info))

    @field_validator("push_endpoint")
    @classmethod
    def _check_endpoint(cls, endpoint: str | None, info: ValidationInfo) -> str | None:
        if endpoint is not None:
            http_url(endpoint, _origin(info), "http://localhost:9090/api/v1/otlp")
        return endpoint

    @field_validator("push_headers", mode="before")
    @classmethod
    def _read_headers(cls, value: object, info: ValidationInfo) -> object:
        if isinstance(value, dict):
            return checked_headers(value.items(), _origin(info))
        return parse_headers(value, _origin(info)) if isinstance(value, str) else value

    @model_validator(mode="after")
    def _check_times(self, info: ValidationInfo) -> Self:
        horizon, window = _origin(info, "horizon"), _origin(info, "window")
        if not timedelta(0) < self.interval <= 365 * _DAY:
            raise InputError(f"{_origin(info, 'interval')} must be more than 0 and at most 365d.")
        if not timedelta(0) <= self.horizon < self.window:
            raise InputError(
                f"{window} must be longer than {horizon}, or sessions leave the window before they count."
            )
        if self.look_back <= self.horizon:
            raise InputError(
                f"{_origin(info, 'look_back')} must be longer than {horizon}, or late spans are missed."
            )
        for name, meaning in self.outcomes.items():
            if meaning.wait_seconds >= self.window.total_seconds():
                raise InputError(
                    f"{window} must be longer than the wait of the outcome {name}, or sessions leave the "
                    "window before they count."
                )
        for name in ("retention", "session_retention"):
            if getattr(self, name) < self.window:
                raise InputError(
                    f"{_origin(info, name)} must be at least {window}, or estimates lose sessions."
                )
        return self

    @model_validator(mode="after")
    def _check_judge(self, info: ValidationInfo) -> Self:
        given = sorted(name for name in self.model_fields_set if name.startswith("judge_"))
        if given and not (self.judge_endpoint and self.judge_model):
            raise InputError(
                f"{_origin(info, given[0])} is set. A judge needs --judge-endpoint and --judge-model."
            )
        if given and self.labels_only:
            raise InputError(f"A judge needs the text, which {_origin(info, 'labels_only')} drops.")
        return self

    @model_validator(mode="after")
    def _check_listeners(self, info: ValidationInfo) -> Self:
        for names, each in (
            (("port", "otlp_grpc_port", "otlp_http_port"), "port"),
            (TOKENS, "token"),
        ):
            values = [getattr(self, name) for name in names if getattr(self, name)]
            if len(set(values)) < len(values):
                origins = ", ".join(_origin(info, name) for name in names)
                raise InputError(f"{origins}: each needs a different {each}.")
        if self.auto_tune and self.tune_token is None:
            raise InputError(
                f"{_origin(info, 'auto_tune')} needs --tune-token-file, or nobody could stop an experiment."
            )
        if (self.tls_cert is None) != (self.tls_key is None):
            raise InputError(f"TLS needs both {_origin(info, 'tls_cert')} and {_origin(info, 'tls_key')}.")
        if self.push_headers and self.push_endpoint is None:
            raise InputError(f"{_origin(info, 'push_headers')} is set, but --push-endpoint is not.")
        return self


def checked_trace_url(url: str | None, origin: str) -> str | None:
    if url is None:
        return None
    example = "http://localhost:16686/trace/{trace}"
    http_url(url, origin, example)
    if "{trace}" not in url or not url.strip().lower().startswith(("http://", "https://")):
        raise InputError(f"{origin}: write {{trace}} where the id goes, like {example}.")
    return url.strip()


def flag(name: str) -> str:
    return "--" + name.replace("_", "-")


def _origin(info: ValidationInfo, name: str | None = None) -> str:
    name = name or str(info.field_name)
    origins: dict[str, str] = info.context or {}
    return origins.get(name, flag(name))


def _beyond(given: dict[str, Any], name: str, margin: timedelta, least: timedelta) -> timedelta:
    length: timedelta = given.get(name, timedelta(0))
    return max(least, min(length, timedelta.max - margin) + margin)
