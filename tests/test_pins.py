"""The exact versions that `make demo` and `make test` install."""

import tomllib
from pathlib import Path

import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

ROOT = Path(__file__).parent.parent
PROJECT = tomllib.loads((ROOT / "pyproject.toml").read_text())
NEEDED = PROJECT["project"]["dependencies"] + PROJECT["project"]["optional-dependencies"]["estimator"]
GROUPS = PROJECT["dependency-groups"]
TOOLS = [each for each in GROUPS["dev"] + GROUPS["examples"] if isinstance(each, str)]


def pins(name):
    return [Requirement(line) for line in (ROOT / "requirements" / f"{name}.txt").read_text().splitlines()]


@pytest.mark.parametrize(
    ("name", "wanted"),
    [("demo", NEEDED), ("dev", NEEDED + TOOLS), ("build", PROJECT["build-system"]["requires"])],
)
def test_the_pins_are_exact_and_within_the_ranges(name, wanted):
    versions = {}
    for pin in pins(name):
        [exact] = pin.specifier
        assert (exact.operator, pin.url) == ("==", None)
        versions.setdefault(pin.name, []).append(exact.version)
    for need in map(Requirement, wanted):
        assert all(version in need.specifier for version in versions[canonicalize_name(need.name)]), need


def test_the_demo_installs_a_part_of_what_is_tested_and_no_tools():
    demo, tested = ({(pin.name, str(pin.specifier)) for pin in pins(name)} for name in ("demo", "dev"))
    assert demo < tested
    assert {name for name, _ in demo}.isdisjoint({"pytest", "ruff", "mypy", "uv", "langgraph"})
