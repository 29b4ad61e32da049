"""What users may rely on. A line leaves surface.txt only with an upgrade step in CHANGELOG.md."""

import inspect
import json
from dataclasses import fields, is_dataclass
from enum import EnumType
from pathlib import Path
from types import SimpleNamespace
from typing import get_args, get_type_hints

import typer
import yaml

import netlift
import netlift.testing
import netlift_estimator
from netlift import attributes
from netlift_estimator._cli.app import app
from netlift_estimator._failures.export import failing_tasks
from netlift_estimator._gauges.definitions import GAUGES
from netlift_estimator._model import results
from netlift_estimator._model.metrics import METRICS
from netlift_estimator._service.pages import pages_app
from netlift_estimator._service.settings import Settings
from netlift_estimator._tuning import proposals, traffic, tuner, views
from netlift_estimator._views.documents import session_document
from tests.support.prometheus import BOARDS, GRAFANA
from tests.support.shop import command, session

PROMISED = Path(__file__).with_name("surface.txt")


def function(name, value):
    yield f"python {name}"
    for place, each in enumerate(inspect.signature(value).parameters.values()):
        where = "keyword" if each.kind is each.KEYWORD_ONLY else f"at {place}"
        yield f"python {name}({each.name}) {where}"
        if each.default is not each.empty:
            yield f"python {name}({each.name}) optional"


def members(name, value):
    yield f"python {name}"
    for member, found in inspect.getmembers(value):
        if not member.startswith("_") and not hasattr(tuple, member) and not hasattr(Exception, member):
            yield from (
                function(f"{name}.{member}", found)
                if inspect.ismethod(found)
                else [f"python {name}.{member}"]
            )


def python():
    made = {
        "Session": netlift.session("s"),
        "Turn": netlift.turn("Hello"),
        "ToolCall": netlift.tool("bash"),
        "Recording": netlift.testing.Recording("a"),
        "InputError": netlift_estimator.InputError(),
    }
    for module in (netlift, netlift.testing, netlift_estimator):
        for name in module.__all__:
            whole = f"{module.__name__}.{name}"
            yield from members(whole, made[name]) if name in made else function(whole, getattr(module, name))
    yield from members("netlift.stats()", netlift.stats())
    yield from members("netlift.classify_failure()", netlift.classify_failure("x", 1))
    yield from (f"attribute {name} {value}" for name, value in vars(attributes).items() if name.isupper())


def commands(name, command):
    yield f"command {name}"
    hints = get_type_hints(inspect.unwrap(command.callback)) if command.callback else {}
    for option in command.params:
        kinds = (hints.get(option.name), *get_args(hints.get(option.name)))
        choices = [choice for kind in kinds if isinstance(kind, EnumType) for choice in kind]
        for flag in option.opts:
            yield f"command {name} {flag}"
            yield from (f"command {name} {flag} {choice}" for choice in choices)
    for word, inner in getattr(command, "commands", {}).items():
        yield from commands(f"{name} {word}", inner)


def keys(name, value):
    if isinstance(value, list):
        for each in value:
            yield from keys(name, each)
    elif isinstance(value, dict) and not name.endswith((".arms", ".why")):
        for key, each in value.items():
            yield f"json {name}.{key}"
            yield from keys(f"{name}.{key}", each)


def outputs():
    shapes = [each for each in vars(results).values() if is_dataclass(each)]
    shapes += [
        views.Entry,
        views.PromptStatus,
        proposals.Proposal,
        tuner.Start,
        tuner.Change,
        tuner.Started,
        traffic.Forecast,
    ]
    yield from (f"json {shape.__name__}.{field.name}" for shape in shapes for field in fields(shape))
    sample = session("s", calls=[command("ls", "syntax")], says="complaint")
    yield from keys("session", json.loads(json.dumps(session_document(sample))))
    yield from keys("task", list(failing_tasks([sample])))
    yield from (f"metric {name}" for name in METRICS)
    yield from (f"gauge {gauge.name} {','.join(gauge.labels)}".strip() for gauge in GAUGES)


def service():
    for route in pages_app(SimpleNamespace(tuner=None, request_soon=None), None, Settings()).routes:
        yield from (f"route {method} {route.path}" for method in route.methods)
    yield from (f"setting {name}" for name in Settings.model_fields)
    yield from (f"dashboard {board['uid']}" for board in BOARDS.values())
    [group] = yaml.safe_load((GRAFANA / "alerts/netlift.yaml").read_text())["groups"]
    yield from (f"alert {rule['alert']}" for rule in group["rules"])


def surface():
    return {*python(), *commands("netlift", typer.main.get_command(app)), *outputs(), *service()}


def test_nothing_public_has_gone():
    assert sorted(set(PROMISED.read_text().splitlines()) - surface()) == []


def test_everything_public_is_listed():
    assert sorted(surface() - set(PROMISED.read_text().splitlines())) == []


def test_every_other_module_is_private():
    def modules(package):
        return {path.stem for path in Path(package.__file__).parent.iterdir() if path.name[0] != "_"} - {"py"}

    assert modules(netlift) == {"attributes", "testing"}
    assert modules(netlift_estimator) == set()
