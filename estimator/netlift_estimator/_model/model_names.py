"""What a model's name tells: the model, its snapshot and who serves it."""

import re
import tomllib
from collections import defaultdict
from collections.abc import Iterable, Iterator
from fnmatch import fnmatchcase, translate
from functools import cache
from importlib.resources import files
from typing import Any, NamedTuple

_PREFIXED = re.compile(r"([a-z_-]+)([/.:])(.+)")
_DATED = re.compile(r"(.+?)(?:-v\d(?=@))?[-@](20\d\d)-?(0[1-9]|1[0-2])-?([0-3]\d)(?:-v\d+(?::\d+)?)?")
_BEDROCK = "bedrock"
_REVISION = re.compile(r"-v1(?::0)?$")
_BEDROCK_WITHOUT_PREFIX = re.compile(r".+-v1:0|claude-[a-z]+-[\d-]+-v1")


class ModelName(NamedTuple):
    base: str
    date: str
    """Of the snapshot, as YYYYMMDD, or empty."""
    hosts: frozenset[str]
    """Those named that may serve something other than the maker does."""


def parse(name: str) -> ModelName:
    prefixes, base = _without_prefixes(name.strip().lower())
    if _BEDROCK in map(_host, prefixes) or _BEDROCK_WITHOUT_PREFIX.fullmatch(base):
        base = _REVISION.sub("", base)
    date, dated = "", _DATED.fullmatch(base)
    # Outside a known family, a date may be all that tells a team's variant from its original.
    if dated and _known().match(dated[1]):
        base, date = dated[1], "".join(dated.groups()[1:])
    makers = _shipped()["makers"]
    hosts = {_host(each) for each in prefixes if not longest_match(makers.get(each, ()), base)}
    hosts -= set(_shipped()["fillers"])
    if known_open(base) is False:
        hosts -= {*_shipped()["resellers"], *(_shipped()["deployers"] if date else ())}
    return ModelName(base, date, frozenset(hosts))


def known_open(base: str) -> bool | None:
    """Whether the shipped table gives the weights as open. None if it does not tell."""
    pattern = longest_match(_weights(), base) if _known().match(base) else None
    return None if pattern is None else _weights()[pattern]


def is_known(base: str) -> bool:
    """Whether the shipped table has its family."""
    return _known().match(base) is not None


def spellings(names: Iterable[str]) -> Iterator[tuple[str, set[str]]]:
    """Two or more names that can only be one model, with a name for them all."""
    models: defaultdict[tuple[str, frozenset[str]], defaultdict[str, set[str]]]
    models = defaultdict(lambda: defaultdict(set))
    for name in sorted(names):
        base, date, hosts = parse(name)
        if _known().match(base):
            base = re.sub(r"(?<=\d)\.(?=\d)", "-", base)
        models[base, hosts][date].add(name)
    for (base, hosts), by_date in models.items():
        # An undated name is an alias that its maker can move, unless there is nowhere to move it.
        same = by_date.keys() <= {"", _shipped()["only_snapshots"].get(base)}
        for date, group in [("", set().union(*by_date.values()))] if same else by_date.items():
            if len(group) > 1:
                shortest = min(sorted(group), key=len)
                yield shortest if date or hosts else min(parse(name).base for name in group), group


def longest_match(patterns: Iterable[str], *names: str) -> str | None:
    found = (p for p in patterns if any(name == p.lower() or fnmatchcase(name, p.lower()) for name in names))
    return max(found, key=len, default=None)


def _without_prefixes(name: str) -> tuple[list[str], str]:
    prefixes = []
    while (found := _PREFIXED.fullmatch(name)) and found[1] in _prefixes():
        prefix, separator, name = found.groups()
        # Only Bedrock joins with a dot.
        prefixes += [prefix, _BEDROCK] if separator == "." else [prefix]
        if not re.match(r"[a-z]{2}|o\d", name):
            # In deepseek.r1 and mistral:7b, the first word is part of the model's name.
            name = f"{prefix}-{name}"
    return prefixes, name


def _host(prefix: str) -> str:
    return next((host for host, others in _shipped()["hosts"].items() if prefix in others), prefix)


@cache
def _shipped() -> dict[str, Any]:
    return tomllib.loads(files(__package__).joinpath("families.toml").read_text(encoding="utf-8"))


@cache
def _prefixes() -> frozenset[str]:
    hosts = _shipped()["hosts"]
    return frozenset().union(_shipped()["fillers"], _shipped()["makers"], hosts, *hosts.values())


@cache
def _known() -> re.Pattern[str]:
    """Any name that the shipped table has."""
    return re.compile("|".join(translate(pattern.lower()) for pattern in _weights()))


@cache
def _weights() -> dict[str, bool | None]:
    kinds = {"open": True, "closed": False, "mixed": None}
    return {pattern: kinds[kind] for kind, patterns in _shipped()["weights"].items() for pattern in patterns}
