"""The manual's links lead somewhere, and its examples work."""

import json
import os
import re
import shlex
from pathlib import Path

import pytest
import typer

from netlift._shared.variants import parse_variants
from netlift_estimator._cli.app import app
from tests.support.collector import http_collector, run_agent
from tests.support.command import netlift
from tests.support.ports import free_port

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", ROOT / "examples/README.md", *sorted(ROOT.glob("docs/**/*.md"))]


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / page).read_text(), re.DOTALL)


def commands(page):
    lines = "".join(blocks(page, "sh")).replace("\\\n", " ").splitlines()
    found = [re.split(r" [>&|]", line)[0] for line in lines if line.strip().startswith("netlift ")]
    return [shlex.split(line, comments=True)[1:] for line in found]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_to_a_file_and_a_heading(page):
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", each.lower()).replace(" ", "-") for each in headings], (
                path
            )


@pytest.mark.parametrize("words", [each for page in PAGES for each in commands(page)], ids=" ".join)
def test_every_command_and_flag_exists(words):
    command = typer.main.get_command(app)
    while hasattr(command, "commands"):
        command, words = command.commands[words[0]], words[1:]
    assert command.make_context("netlift", words).args == []


@pytest.mark.guides
@pytest.mark.parametrize(("page", "spans"), [("README.md", 4), ("docs/tuning.md", 1)])
def test_the_agents_run(page, spans):
    with http_collector() as collector:
        code = "\n".join(blocks(page, "python")).replace(":9464", f":{free_port()}")
        assert run_agent(code, collector).returncode == 0
    assert len(collector.spans) == spans


def test_the_variants_file_is_sound():
    [text] = blocks("docs/tuning.md", "json")
    [[period]] = parse_variants(text.encode()).values()
    assert period.shares == {"default": 0.5, "v1": 0.5}


@pytest.mark.guides
def test_the_commands_on_logs_run(tmp_path):
    logs = tmp_path / ".claude" / "projects"
    logs.mkdir(parents=True)
    (tmp_path / "CLAUDE.md").write_text("Be brief.\n")
    (logs / "chats.jsonl").write_text("".join(map(failing_chat, range(3))))
    reading = [each for page in PAGES for each in commands(page) if "~/.claude/projects" in each]
    printed = ""
    for words in dict.fromkeys(tuple(each) for each in reading if each[0] not in ("import", "view")):
        done = netlift(*words, cwd=tmp_path, env=os.environ | {"HOME": str(tmp_path)})
        assert (done.returncode, bool(done.stdout)) == (0, True), (words, done.stderr)
        printed += done.stdout
    assert "+- Do not guess paths" in printed


def failing_chat(number):
    call = {"id": "c", "type": "function", "function": {"name": "bash", "arguments": '{"command": "cat a"}'}}
    messages = [
        {"role": "user", "content": "Show a"},
        {"role": "assistant", "tool_calls": [call]},
        {"role": "tool", "tool_call_id": "c", "content": "Exit code: 1\ncat: a: No such file or directory"},
        {"role": "assistant", "content": "Here it is."},
        {"role": "user", "content": "That is wrong, it doesn't work."},
    ]
    return json.dumps({"id": str(number), "model": "m", "messages": messages}) + "\n"
