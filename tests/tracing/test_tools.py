import subprocess
from collections import defaultdict
from functools import partial
from types import SimpleNamespace

import pytest

import netlift
from netlift._shared.shell.commands import programs, steps

shell_tool = partial(netlift.tool, kind="shell")


def ending(recording):
    found = recording.tools[-1].attributes
    return found.get("process.exit.code"), found["netlift.status"], found.get("netlift.failure.fault")


@pytest.mark.parametrize(
    ("result", "code"),
    [
        (subprocess.CompletedProcess("x", 127, b"", b"\xff"), 127),
        ({"exit_code": 2}, 2),
        ({"returncode": "2"}, 2),
        (SimpleNamespace(exit_status=3), 3),
        ("Exit code: 2\nboom", 2),
        ("boom\n" * 9999 + "Process exited with code 4", 4),
        ('{"stdout": "Exit code: 9", "exit_code": 2}', 2),
        (("out", 5), 5),
        (6, 6),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_non_zero_exit_is_an_error_without_raising(recording, shaped, result, code):
    shaped(shell_tool, lambda _: result)("x")
    assert ending(recording) == (code, "error", "model")
    assert not recording.tools[0].status.is_ok


@pytest.mark.parametrize(
    ("result", "code"),
    [
        ("Exit code: 0\nthe log says\nexit code 1", 0),
        ("the job ended with exit code 1 yesterday", None),
        ({"exit_code": None}, None),
        ({"exit_code": True}, None),
        (False, None),
    ],
)
def test_no_failure_is_invented(recording, result, code):
    shell_tool(lambda command: result)("x")
    assert ending(recording) == (code, "ok", None)


def test_reading_a_result_does_not_change_it(recording):
    assert shell_tool(lambda command: defaultdict(int))("x") == {}


@netlift.tool
def run(command, **options):
    return subprocess.run(command, shell=True, capture_output=True, **{"check": False} | options)


@pytest.mark.parametrize(
    ("command", "expected"),
    [
        ("true", (0, "ok", None)),
        ("no-such-program", (127, "error", "model")),
        ("echo a | grep b", (1, "error", "expected")),
        ("kill -TERM $$", (-15, "cancelled", "cancelled")),
        ("kill -KILL $$", (-9, "error", "environment")),
    ],
)
def test_real_commands_under_a_bare_decorator(recording, command, expected):
    run(command)
    assert ending(recording) == expected


def test_the_exit_code_is_read_from_an_exception(recording):
    with pytest.raises(subprocess.CalledProcessError):
        run("ls /no/such/folder", check=True)
    assert recording.tools[0].attributes["netlift.failure.kind"] == "missing_file"
    with pytest.raises(subprocess.TimeoutExpired):
        run("exec sleep 30", timeout=0.05)
    assert ending(recording) == (None, "error", "environment")


def test_the_exit_code_can_be_set_by_hand(recording, shaped):
    shaped(netlift.tool, lambda _: netlift.set_exit_code(6, "curl: Could not resolve host"))("x")
    assert ending(recording) == (6, "error", "environment")


def test_other_tools_have_no_exit_code(recording):
    netlift.tool(lambda path: "Exit code: 2")("build.log")
    netlift.tool(kind="function")(lambda job: {"exit_code": 2})("nightly")
    assert [span.attributes["netlift.status"] for span in recording.tools] == ["ok", "ok"]


def test_a_call_of_an_unknown_tool_is_the_models_error(recording):
    with netlift.tool("serach", kind="unknown"):
        pass
    assert ending(recording) == (None, "error", "model")


def test_equal_calls_share_a_hash(recording):
    look = netlift.tool(lambda path: None)
    look("a"), look(path="a"), look("b"), look("x " * 9000), look("x " * 9001)
    hashes = [span.attributes["netlift.call.hash"] for span in recording.tools]
    assert (hashes[0] == hashes[1], len(set(hashes))) == (True, 4)


def test_a_misnamed_parameter_is_the_programmers_error():
    with pytest.raises(ValueError, match="names none of the parameters: line"):
        netlift.tool(command="cmd")(lambda line: None)


@pytest.mark.parametrize(
    ("command", "expected"),
    [
        ("cd app && make -j2 | tail -n 3", ["make", "tail", "cd"]),
        ("TOKEN='a b' sudo -u root timeout 5 /usr/bin/curl x 2>&1 >out", ["curl"]),
        ("cat <<'EOF' > f\nsecret words\nEOF\npython f", ["cat", "python"]),
        ("echo 'a; secret' \"$(whoami) | secret\" # secret", ["echo"]),
        ("bash -lc 'git status; ls'", ["git", "ls"]),
        ("x=$(a | b -c \"f(g(h('; make')))\"); ls", ["ls"]),
        ('ls "$(echo "a; make")" ${x:-a; make} <(a "b)"; make); wc', ["ls", "wc"]),
        ("ls $'it\\'s; make' # don't $(\nwc $((1 + (2))) $(cut; make", ["ls", "wc"]),
        ("for f in a b; do wc -l $f; done", ["wc"]),
    ],
)
def test_programs_of_a_command(command, expected):
    assert programs(steps(command)) == expected
