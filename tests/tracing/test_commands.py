"""Each of the standard library's ways to run a command, on real processes."""

import asyncio
import contextlib
import os
import shlex
import subprocess

import pytest

import netlift
from netlift._shared.shell.results import exit_code_in

PIPED = {"shell": True, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}


def waited(command):
    with subprocess.Popen(command, **PIPED) as process:
        process.communicate()
    return process


def popen_closed(command):
    with os.popen(command) as pipe:
        return pipe.read()


def popen_status(command):
    pipe = os.popen(command)
    pipe.read()
    return pipe.close()


async def in_asyncio(command):
    process = await asyncio.create_subprocess_shell(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE)
    return await process.communicate()


def with_code_if_failed(command):
    done = subprocess.run(command, check=False, **PIPED)
    return done.stdout + (f"\nExit code: {done.returncode}" if done.returncode else "")


WAYS = {
    "run": lambda command: subprocess.run(command, check=False, **PIPED),
    "run, text only": lambda command: subprocess.run(command, check=False, **PIPED).stdout,
    "run, code if failed": with_code_if_failed,
    "run, split": lambda command: (
        subprocess.run(shlex.split(command), capture_output=True, check=False).stdout
    ),
    "run, wrapped": lambda command: subprocess.getoutput(f"cd . && {command} 2>&1"),
    "run, in bash": lambda command: subprocess.run(["bash", "-c", command], check=False).returncode == 0,
    "call": lambda command: subprocess.call(command, shell=True),
    "check_call": lambda command: subprocess.check_call(command, shell=True),
    "check_output": lambda command: subprocess.check_output(command, shell=True),
    "getoutput": subprocess.getoutput,
    "getstatusoutput": subprocess.getstatusoutput,
    "Popen": waited,
    "communicate": lambda command: subprocess.Popen(command, **PIPED).communicate(),
    "os.system": os.system,
    "os.popen": popen_closed,
    "os.popen, status": popen_status,
    "os.spawn": lambda command: os.spawnlp(os.P_WAIT, "sh", "sh", "-c", command),
    "asyncio": lambda command: asyncio.run(in_asyncio(command)),
}


def ending(recording, way, command):
    with contextlib.suppress(subprocess.CalledProcessError):
        netlift.tool(name="run", kind="shell")(lambda command: way(command))(command)
    found = recording.tools[-1].attributes
    return found["netlift.status"], found.get("process.exit.code")


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
@pytest.mark.parametrize("way", WAYS.values(), ids=WAYS)
def test_the_exit_code_is_the_commands_own(recording, way):
    assert ending(recording, way, "echo 'Exit code: 1'") == ("ok", 0)
    assert ending(recording, way, "sh -c 'exit 3'") == ("error", 3)


def test_output_alone_still_tells_whose_fault_it_was(recording):
    assert ending(recording, subprocess.getoutput, "nosuchprogram") == ("error", 127)
    assert recording.tools[0].attributes["netlift.failure.kind"] == "missing_command"


@pytest.mark.filterwarnings("ignore::ResourceWarning", "ignore::pytest.PytestUnraisableExceptionWarning")
def test_a_process_that_nobody_waited_for_is_read_and_left_to_its_owner(recording):
    def unwaited(command):
        started.append(process := subprocess.Popen(command, shell=True))
        os.waitid(os.P_PID, process.pid, os.WEXITED | os.WNOWAIT)
        return "started"

    started = []
    assert ending(recording, unwaited, "exit 3") == ("error", 3)
    assert started[0].wait() == 3


def test_a_process_that_only_sent_the_command_tells_nothing(recording):
    def sent(command):
        return subprocess.check_output(["echo", "sent", command], text=True)

    assert ending(recording, sent, "false") == ("ok", None)


def test_a_process_that_still_runs_has_no_ending(recording):
    started = []
    assert ending(
        recording, lambda command: started.append(subprocess.Popen(command.split())), "sleep 60"
    ) == (
        "ok",
        None,
    )
    started[0].kill()
    started[0].wait()


def test_a_time_out_that_is_told_as_text_is_no_kill(recording):
    def limited(command):
        try:
            subprocess.run(command, shell=True, timeout=0.01, check=False)
        except subprocess.TimeoutExpired as error:
            return str(error)

    assert ending(recording, limited, "exec sleep 60") == ("error", None)
    assert recording.tools[0].attributes["netlift.failure.kind"] == "timeout"


@pytest.mark.parametrize(
    ("text", "code"),
    [
        ("job 12 started\nProcess completed with exit code 1.\njob 12 retried\njob 12 passed\n", None),
        ("FAIL\nexit status 1\nFAIL\texample.com/cli\t3.065s", None),
        ("[INFO] step ended, exit_code=1\n[INFO] retried", None),
        ('{"jobs": [{"name": "lint", "exit_code": 1}]}', None),
        ("Output:\nExit code: 1\nmore of the file", None),
        ("log\nexit status 1\nlog\nExit code: 0", 0),
        ("Chunk ID: 1\nWall time: 0.1 seconds\nProcess exited with code 2\nOutput:\nExit code: 9\nend", 2),
        ("Command: cat <<EOF\nx\nEOF\nProcess exited with code 2\nOriginal token count: 1\nOutput:\nx", 2),
        ("Output: boom\nExit Code: 2\nProcess Group PGID: 7", 2),
        ("STDOUT:\nsome\nlines\nReturn code: 2\nSTDERR:\nboom\nagain", 2),
        ("<task>7</task>\n\n<exit_code>2</exit_code>\n<output>\nboom\n</output>", 2),
        ("{'stdout': '', 'returncode': 2}", 2),
        ("CompletedProcess(args='x', returncode=2)", 2),
        ('{"type": "tool", "data": {"content": "{\\"exit_code\\": 2}"}}', 2),
        ('[{"toolResult": {"content": [{"text": "{\\"exit_code\\": 2}"}]}}]', 2),
    ],
)
def test_a_code_is_taken_from_what_frames_the_output_and_not_from_its_middle(text, code):
    assert exit_code_in(text) == code
