"""What the user docs show, against the recordings in tests/recorded/.

After a change that is meant, run this file with NETLIFT_RECORD=1 and read the diff. Whatever it removes needs
an upgrade step in CHANGELOG.md.
"""

import csv
import inspect
import json
import os
import random
import re
from datetime import UTC, datetime, timedelta
from enum import EnumType
from pathlib import Path
from typing import get_args, get_type_hints

import httpx
import pytest
import typer
import yaml

import netlift
import netlift.testing
import netlift_estimator
from netlift import attributes
from netlift_estimator._cli.app import app
from tests.support.claude_log import Log
from tests.support.command import netlift as run
from tests.support.prometheus import BOARDS, GRAFANA
from tests.support.service import serving

RECORDED = Path(__file__).with_name("recorded")
REPLIES = ("Perfect, thanks", "commit it", "No, I meant the other file", "It doesn't work.")


def check(name, lines):
    text = "".join(f"{line}\n" for line in lines)
    if os.environ.get("NETLIFT_RECORD"):
        (RECORDED / name).write_text(text)
    assert text == (RECORDED / name).read_text()


def json_lines(value, path=""):
    """A line for each value, or for each object of a list. Numbers are rounded, as their last digits vary."""
    if isinstance(value, dict) and not path.endswith("[]"):
        for key, each in value.items():
            yield from json_lines(each, f"{path}.{key}")
    elif isinstance(value, list) and value and isinstance(value[0], dict):
        for each in value:
            yield from json_lines(each, f"{path}[]")
    else:
        yield f"{path} {json.dumps(json.loads(json.dumps(value), parse_float=rounded))}"


def rounded(number):
    return round(float(number), 4) + 0.0


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """Logs of two models, and a randomised table."""
    folder, rng = tmp_path_factory.mktemp("recorded"), random.Random(0)
    for at in range(8):
        model = ("large", "small")[at % 2]
        log = Log(f"s{at}", datetime(2026, 1, 5, tzinfo=UTC) + timedelta(hours=at)).user("Fix the parser")
        log.call(f"c{at}", command="cat notes.txt", model=model)
        if at % 3:
            log.result(f"c{at}", "Ship on Friday")
        else:
            log.result(f"c{at}", "Exit code 1\ncat: notes.txt: No such file or directory", error=True)
        log.reply("Done.", model=model).user(REPLIES[at // 2]).reply("Done.", model=model)
        log.write(folder / "logs" / f"{at}.jsonl")
    arms = rng.choices(["new", "old"], k=400)
    lines = [f"{arm},{int(rng.random() < (0.7 if arm == 'new' else 0.5))},0.5" for arm in arms]
    (folder / "table.csv").write_text("\n".join(["model,solved,p", *lines]))
    return folder


TABLE = "table.csv --arm model --outcome solved --probability p"


@pytest.mark.parametrize(
    ("name", "words"),
    [
        ("sessions", "sessions logs"),
        ("report", "report logs"),
        ("report-by-week", "report logs --by week"),
        ("report-table", f"report {TABLE}"),
        ("compare", f"compare new old {TABLE}"),
        ("doctor", "doctor logs"),
        ("failures", "failures logs"),
        ("propose", "tune propose logs"),
    ],
)
def test_json(folder, name, words):
    done = run(*words.split(), "--format", "json", cwd=folder)
    assert done.returncode == 0, done.stderr
    found = list(map(json.loads, done.stdout.splitlines())) if name == "sessions" else json.loads(done.stdout)
    if name == "report":
        found["estimates"] = [
            each for each in found["estimates"] if (each["arm"], each["task_type"]) == ("large", "all")
        ]
    check(f"{name}.txt", json_lines(found))


def test_failing_tasks(folder):
    lines = run("failures", "logs", "--format", "tasks", cwd=folder).stdout.splitlines()
    check("failing-tasks.txt", json_lines(list(map(json.loads, lines))))


def test_audit(folder):
    run("audit", "draw", "logs", "--output", "drawn.csv", cwd=folder)
    with (folder / "drawn.csv").open(encoding="utf-8-sig", newline="") as file:
        rows = list(csv.DictReader(file))
    with (folder / "filled.csv").open("w", newline="") as file:
        writer = csv.DictWriter(file, list(rows[0]))
        writer.writeheader()
        for row in rows:
            label = "complaint" if row["message"] in REPLIES[2:] else "none"
            writer.writerow(row | {label: row[label] or "x", "succeeded": row["succeeded"] or "yes"})
    scored = run("audit", "score", "filled.csv", "logs", "--format", "json", cwd=folder)
    check("audit.txt", [",".join(rows[0]), *json_lines(json.loads(scored.stdout))])


def test_the_service(folder):
    with serving(folder / "data", "--horizon", "0", "--window", "20000d") as service:
        assert run("import", "logs", "--endpoint", service.otlp_http_url, cwd=folder).returncode == 0
        routes = re.findall(
            r"(?m)^\| `(/[^`]*)`", (Path(__file__).parents[1] / "docs/reference.md").read_text()
        )
        answers = {
            route: httpx.get(service.url + route, params={"fresh": "true"}, timeout=60) for route in routes
        }
        gauges = httpx.get(f"{service.url}/metrics").text
    series = {
        re.sub(r'="[^"]*"', "", line.rpartition(" ")[0])
        for line in gauges.splitlines()
        if line.startswith("netlift")
    }
    check(
        "service.txt",
        [
            *(f"GET {route} {each.headers['content-type']}" for route, each in answers.items()),
            *sorted(series),
        ],
    )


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


def test_python_names():
    check("python.txt", sorted(python()))


def test_commands_and_flags():
    check("commands.txt", sorted(commands("netlift", typer.main.get_command(app))))


def test_dashboards_and_alerts():
    [group] = yaml.safe_load((GRAFANA / "alerts/netlift.yaml").read_text())["groups"]
    boards = [f"dashboard {board['uid']}" for board in BOARDS.values()]
    check("monitoring.txt", [*boards, *(f"alert {rule['alert']}" for rule in group["rules"])])


def test_every_other_module_is_private():
    def modules(package):
        return {path.stem for path in Path(package.__file__).parent.iterdir() if path.name[0] != "_"} - {"py"}

    assert modules(netlift) == {"attributes", "testing"}
    assert modules(netlift_estimator) == set()
