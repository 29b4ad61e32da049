import runpy

import pytest


@pytest.fixture
def run(examples):
    return runpy.run_path(str(examples / "workspace.py"))["run"]


@pytest.mark.parametrize(
    "command",
    ["", "cat {file}", "cat ../{file.name}", "ls ..", "wc --files0-from=todo.txt", "ls; ls", "ls\nls", "pwd"],
)
def test_other_programs_and_folders_are_refused(run, command, tmp_path):
    assert run(command.format(file=tmp_path / "outside.txt")).startswith("Exit code: 126\n")


@pytest.mark.parametrize(
    ("command", "output"),
    [("ls", "diary.txt\nnotes.txt\ntodo.txt\n"), ("head -n 1 todo.txt", "Milk\n"), ("cat", "")],
)
def test_allowed_programs_see_only_the_sample_files(run, command, output):
    assert run(command) == output
