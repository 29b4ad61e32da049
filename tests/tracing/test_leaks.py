"""With capture off, nothing that a user, a command or its output supplied leaves the process."""

import random
import string
import subprocess
from contextlib import suppress

import pytest
from opentelemetry.exporter.otlp.proto.common.trace_encoder import encode_spans

import netlift
import netlift.testing
from netlift._shared.shell.describe import tool_attributes

# A marker takes the place of each @.
COMMANDS = [
    "@",
    "@ @ @",
    "./@.sh @",
    "/home/@/bin/@ --@=@",
    "mysql -u @ -p@&@ @",
    "export @=@;@",
    "@= @ ./@",
    "@=@ @='@ @' psql @",
    "git commit -m '@'s @; @ @'",
    'git commit -m "@ "@; @" @"',
    "git commit -m \"$(cat <<'EOF'\n@ @\n@\nEOF\n)\"",
    "cat <<@\n@ @\n@",
    "cat <<-E >@\n\t@\n\tE\n@",
    "cat <<<@",
    "echo $(@ \"$(@ '@')\") `@` <(@) ${@:-@;@} $'@\\'; @'",
    "curl https://@:@.@/@?@=@&@=@",
    "sudo -u @ env @=@ timeout 5 @",
    "bash -c '@; sh -c \"@ | @\"'",
    "python -c 'import @\n@(@)'",
    "for @ in @ @; do @ $@; done",
    "case @ in @) @;; esac",
    "@() { @; }",
    "ssh @ @ # @",
    "Get-Content @ | @-@",
]
OUTPUTS = [
    "bash: @: command not found",
    "sh: 1: @: not found",
    "@: error: unrecognized option '--@'",
    "cat: /home/@/@.txt: No such file or directory",
    "Traceback (most recent call last):\n  File \"@.py\", line 1, in @\n@.@Error: @ '@'",
    "fatal: [@] (@), @. @:@",
    "\x1b[31m@\x1b[0m failed",
    '{"exit_code": 1, "error": "@", "@": "@"}',
    "Exit code: 2\n@",
    "@",
]
MESSAGES = ["No, I meant @, not @.", "Thanks, @!", "我的密码是 @", "```@\n@\n```", "@Error: @", "@"]
JOINTS = [";", " && ", " || ", " | ", "&", "\n", " ", ""]
SYNTAX = ["'", '"', "`", "\\", "$(", ")", "(", "<<", "#", ";", "&", "\n", "=", " "]


class Planter:
    """Makes texts in which the same few markers recur, as when an output echoes its command."""

    def __init__(self, seed):
        self.draws = draws = random.Random(seed)
        alphabets = (string.ascii_lowercase, string.ascii_letters, string.ascii_letters + string.digits)
        self.markers = ["".join(draws.choices(letters, k=draws.randint(7, 12))) for letters in alphabets]

    def plant(self, shape):
        return "".join(self.draws.choice(self.markers) if sign == "@" else sign for sign in shape)

    def text(self, shapes):
        return self.plant(self.draws.choice(shapes))

    def command(self):
        draws = self.draws
        line = "".join(self.text(COMMANDS) + draws.choice(JOINTS) for _ in range(draws.randint(1, 3)))
        for _ in range(draws.choice([0, 0, 1, 3])):
            at = draws.randrange(len(line))
            line = line[:at] + draws.choice(SYNTAX) + line[at + draws.choice([0, 1, 9]) :]
        return line

    def ending(self, command):
        code, output = self.draws.choice([0, 1, 2, 126, 127, -15]), self.text(OUTPUTS)
        return self.draws.choice(
            [
                {"exit_code": code, "stderr": output},
                {"isError": True, "content": [{"text": output}]},
                subprocess.CompletedProcess(command, code, output, command),
                subprocess.CalledProcessError(code, command, output),
                subprocess.TimeoutExpired(command, 1, output),
                FileNotFoundError(2, output, command),
                ValueError(output),
                output,
            ]
        )

    def found_in(self, sent):
        """Also a piece of a marker, in any case."""
        pieces = {marker[at : at + 6].lower() for marker in self.markers for at in range(len(marker) - 5)}
        return [piece for piece in pieces if piece in sent.lower()]


def converse(planter):
    def run(command):
        if isinstance(ending := planter.ending(command), Exception):
            raise ending
        return ending

    @netlift.turn
    def reply(message):
        command = planter.command()
        for kind, given in (("shell", command), ("shell", command.split()), (None, command)):
            with suppress(Exception):
                netlift.tool(kind=kind)(run)(given)
        with netlift.tool("bash", command=command):
            netlift.set_exit_code(127, planter.text(OUTPUTS))
        with netlift.tool(planter.text(["search(query='@')", "@ @", '{"@": "@"}']), kind="unknown"):
            pass
        return run(message)

    with netlift.session("s"):
        for _ in range(2):
            with suppress(Exception):
                reply(planter.text(MESSAGES))


def leaks(seed, **options):
    planter = Planter(seed)
    with netlift.testing.record(**options) as recording:
        converse(planter)
    assert len(recording.spans) == 12
    return planter.found_in(encode_spans(recording.spans).SerializeToString().decode("latin-1"))


def test_no_marker_leaves_the_agent():
    assert [seed for seed in range(150) if leaks(seed)] == []


def test_the_markers_are_found_where_capture_lets_them_out():
    assert all(leaks(seed, capture_content=True) for seed in range(5))


def test_no_marker_leaves_with_a_call_that_was_read_from_a_log():
    for seed in range(3000):
        planter = Planter(seed)
        command, output = planter.command(), planter.text(OUTPUTS)
        found = tool_attributes(command=command, exit_code=seed % 3, output=output, failed=False, shell=True)
        assert not planter.found_in(str(found)), command


def programs_of(command, output="", **options):
    with netlift.testing.record(**options) as recording, netlift.tool("bash", command=command):
        netlift.set_exit_code(1, output)
    found = recording.tools[0].attributes
    return found["process.executable.name"], found.get("netlift.shell.programs")


def test_an_unnamed_program_keeps_its_place_and_its_blame():
    assert programs_of("./migrate | tail; ./seed") == ("<other>", ("<other>", "tail"))
    assert programs_of("make && migrate", "bash: migrate: command not found")[0] == "<other>"


def test_a_program_on_the_path_is_named(tmp_path, monkeypatch):
    (tmp_path / "acme-deploy").touch(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    assert programs_of("acme-deploy --now")[0] == "acme-deploy"


@pytest.mark.parametrize(
    ("command", "program"),
    [("./migrate up", "migrate"), ("mysql -pTr0ub&3xQz9", "mysql"), ("./bob", "<other>")],
)
def test_capture_names_every_program_that_redaction_leaves(command, program):
    options = {"capture_content": True, "redact": lambda text: text.replace("bob", "NAME")}
    found = programs_of(command, **options)
    assert found[0] == program
    assert "3xQz9" not in str(found)


def test_an_unknown_tool_keeps_a_name_that_could_be_one(recording):
    with netlift.tool("serach", kind="unknown"):
        pass
    assert recording.tools[0].name == "execute_tool serach"
