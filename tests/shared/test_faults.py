import subprocess

import pytest

from netlift import classify_failure
from training import faults

CASES = {
    ("model", "missing_command"): [
        ("uv run pytest", 2, "error: Failed to spawn: `pytest`"),
        ("npm test", 127, "> jest\nsh: 1: jest: not found"),
        ("rg x", 1, "rg : The term 'rg' is not recognized as the name of a cmdlet"),
    ],
    ("model", "missing_file"): [
        ("cd web && npm test", 1, "(eval):cd:1: no such file or directory: web"),
        ("cat a.txt", 1, "cat : Cannot find path 'C:\\a.txt' because it does not exist."),
        ("grep a b 2>&1", 2, "ugrep: warning: b: No such file or directory"),
        ("pytest; cat out", 1, "1 failed\nbash: out: No such file or directory"),
    ],
    ("model", "wrong_directory"): [
        ("cargo test", 101, "error: could not find `Cargo.toml` in `/a` or any parent directory"),
        ("go test", 1, "no Go files in /a\nFAIL\t. [setup failed]"),
    ],
    ("model", "missing_target"): [
        ("npm run lint", 1, 'npm error Missing script: "lint"'),
        ("go test ./b", 1, "stat /a/b: directory not found\nFAIL\t./b [setup failed]"),
    ],
    ("model", "missing_module"): [("python -m pytest", 1, "python: No module named pytest")],
    ("model", "bad_flag"): [("pytest --fast", 4, "pytest: error: unrecognized arguments: --fast")],
    ("model", "syntax"): [("echo ===", 1, "zsh:1: == not found")],
    ("model", "permission"): [("./run.sh", 126, "")],
    ("model", "git_state"): [("git commit -m 'fix test'", 1, "nothing to commit, working tree clean")],
    ("model", "script_error"): [("python -c 'test()'", 1, "NameError: name 'test' is not defined")],
    ("model", "bad_request"): [("gh api repos/a/b", 1, "gh: Not Found (HTTP 404)")],
    ("model", "unknown"): [("grep a b | frobnicate", 1, ""), (None, 3, None)],
    ("environment", "network"): [
        ("curl -s localhost:1", 7, ""),
        ("psql", 2, 'psql: error: connection to server at "db", port 5432 failed: timeout expired'),
        ("go test ./...", 1, "dial tcp: lookup a: no such host\nFAIL\ta [setup failed]"),
    ],
    ("environment", "quota"): [("gh api user", 1, "API rate limit exceeded (HTTP 403)")],
    ("environment", "outage"): [("gh pr list", 1, "HTTP 502: Bad Gateway")],
    ("environment", "login"): [
        ("git push", 128, "git@host: Permission denied (publickey)."),
        ("deploy", 1, "Please sign in first"),
        ("gh secret list", 1, "HTTP 403: Must have admin rights"),
        ("python ask.py", 1, "Traceback (most recent call last):\nValueError: SHOP_API_KEY is not set"),
    ],
    ("environment", "sandbox"): [("go test", 1, "--- FAIL: TestA\nbind: operation not permitted")],
    ("environment", "timeout"): [
        ("make", 143, "Command timed out after 2m"),
        ("python a.py", 1, "Traceback (most recent call last):\nTimeoutError: timed out"),
    ],
    ("environment", "busy"): [
        ("git add a", 128, "fatal: Unable to create 'index.lock': File exists."),
        ("npm run build", 1, "Unable to acquire lock at /a/.next/lock"),
    ],
    ("environment", "broken_install"): [
        ("node a.js", 134, "dyld[1]: Library not loaded: libicu.dylib"),
        ("bundle exec rake", 18, "Your Ruby version is 2.6.10, but your Gemfile specified 3.3.0"),
        ("npx playwright test", 1, "Error: Executable doesn't exist at /a/chrome\n  3 failed"),
    ],
    ("expected", "closed_pipe"): [("set -o pipefail; yes | head", 141, "y")],
    ("model", "bad_config"): [("golangci-lint run", 3, "Error: can't load config: unsupported version")],
    ("environment", "shell_setup"): [
        ("ls", 127, "zsh:1: command not found: ls"),
        ("cd a", 127, "cd:1: command not found: __zoxide_z"),
        ("make test", 1, "direnv: error .envrc is blocked"),
        ("mise run lint", 1, "mise ERROR Config files in /a are not trusted.\nTrust them first."),
    ],
    ("expected", "check_failed"): [
        ("uv run pytest", 1, "E FileNotFoundError: No such file\nE Connection refused\n2 failed, 1 passed"),
        ("npm run build", 1, "SyntaxError: Unexpected token '}'"),
        ("npx tsc", 2, "a.ts(1,1): error TS2307: Cannot find module 'b'"),
        ("git commit -m a", 1, "husky - pre-commit script failed (code 1)"),
        ("git commit -m a", 1, "[STARTED] Running tasks for staged files\nreverting"),
        ("set -o pipefail; npm run build | tail", 1, "SyntaxError: Unexpected token '}'"),
        ("git diff --check", 2, "a.py:3: trailing whitespace."),
        ("./go.sh", 1, "\x1b[31m3 failed\x1b[0m"),
    ],
    ("expected", "conflict"): [("git merge a", 1, "CONFLICT (content): Merge conflict in a")],
    ("expected", "no_match"): [
        ("git -C a grep b", 1, ""),
        ("grep a b", 1, "/home/a/.bashrc: line 3: pyenv: command not found"),
    ],
    ("expected", "probe"): [
        ("which a", 1, "a not found"),
        ("a --version", 127, "bash: a: command not found"),
        ("pip show a", 1, "WARNING: Package(s) not found: a"),
        ("tool --help", 2, "Usage: tool FILE"),
    ],
    ("cancelled", "signal"): [("make", 130, ""), ("make", 137, "[Request interrupted by user]")],
}


@pytest.mark.parametrize(("expected", "call"), [(k, call) for k, calls in CASES.items() for call in calls])
def test_a_failure_has_its_fault_and_kind(expected, call):
    assert classify_failure(*call) == expected


@pytest.mark.parametrize(
    ("question", "use", "exit_code", "output"),
    [
        ("zig version; echo $?", "zig version; zig build", 127, "bash: line 1: zig: command not found"),
        ("cat *.toml 2>/dev/null", "cat *.toml", 1, "zsh:1: no matches found: *.toml"),
        ("ls out || exit 1", "ls out", 1, "ls: out: No such file or directory"),
        ("git rev-parse @{u}", "git pull", 128, "fatal: no upstream configured for branch 'a'"),
        ("npm view a@9", "npm install a@9", 1, "npm error code E404"),
        ("python -c 'import a'", "python b.py", 1, "ModuleNotFoundError: No module named 'a'"),
        ("node load.js && echo valid", "node load.js", 1, "SyntaxError: '<' is not valid JSON"),
    ],
)
def test_an_absence_answers_a_question_but_is_a_mistake_in_use(question, use, exit_code, output):
    assert classify_failure(question, exit_code, output) == ("expected", "probe")
    assert classify_failure(use, exit_code, output).fault == "model"


@pytest.mark.parametrize(
    ("command", "output"),
    [
        ("ls out 2>&1; ./ship", "ls: out: No such file or directory\nError: nothing to ship"),
        ("cd web && ls 2>/dev/null", "bash: cd: web: No such file or directory"),
        ("grep -r a --include=*.c . 2>/dev/null", "zsh:1: no matches found: --include=*.c"),
        ("tool frob --help", 'Error: unknown command "frob"'),
    ],
)
def test_a_question_does_not_excuse_a_mistake_beside_it(command, output):
    assert classify_failure(command, 1, output).fault == "model"


def test_a_script_that_prints_pages_is_blamed_only_if_it_complains():
    assert classify_failure("./survey", 1, "rooms: 3\nnot yet painted: 2\ntotal: 5").fault == "expected"
    assert classify_failure("./survey", 1, "rooms: 3\nError: no plan given\ntotal: 5").fault == "model"


def test_a_trailer_from_the_harness_does_not_hide_the_last_line():
    output = "Traceback (most recent call last):\nTimeoutError: timed out\n[rerun: b1]"
    assert classify_failure("python a.py", 1, output) == ("environment", "timeout")


@pytest.mark.parametrize(
    ("command", "kind"),
    [
        ("cat log && grep absent log", "no_match"),
        ("echo log | xargs grep absent", "no_match"),
        ("diff log /dev/null", "difference"),
        ("diff <(sort log) <(echo a)", "difference"),
        ("ls absent 2>/dev/null", "probe"),
        ("test -f absent && echo yes", "probe"),
        ("cd absent && grep a log", "missing_file"),
        ("grep a absent", "missing_file"),
        ("grep --frobnicate a log", "bad_flag"),
        ("echo 'open", "syntax"),
        ("cat log | frobnicate", "missing_command"),
        ("./log", "permission"),
        ("mkdir log", "already_exists"),
    ],
)
def test_real_commands_are_not_judged_by_the_errors_that_a_file_quotes(command, kind, tmp_path, program):
    (tmp_path / "log").write_text("seen: connection refused\n3 failed\n")
    ran = subprocess.run(
        [program("bash"), "-c", command],
        cwd=tmp_path,
        env={"PATH": "/usr/bin:/bin", "LC_ALL": "C"},
        capture_output=True,
        text=True,
        check=False,
    )
    assert classify_failure(command, ran.returncode, ran.stdout + ran.stderr).kind == kind


@pytest.mark.parametrize("piece", ["a", " ", "\n", "1", "/", "'", "$(", "ls ", "no ", "=", "\x1b["])
def test_the_cause_is_found_after_a_megabyte_of_anything(piece):
    filler = piece * (2**20 // len(piece))
    assert classify_failure(f"pip {filler}", 1, f"{filler}\nNo space left on device").kind == "resources"


@pytest.fixture(scope="module")
def parts(public_data):
    return faults.parts(public_data)


@pytest.mark.accuracy
@pytest.mark.parametrize("name", ["corpus, development", "turns, development"])
def test_rules_beat_keywords_on_the_labelled_development_rows(parts, name):
    rows = parts[name]
    right = sum(faults.by_rules(row) == row.fault for row in rows)
    assert right >= 0.9 * len(rows)
    assert right > sum(faults.by_keywords(row) == row.fault for row in rows)


@pytest.mark.accuracy
def test_held_out_rows_share_no_owner_and_no_failure_with_development(parts):
    development, held_out = (
        parts[f"corpus, {side}"] + parts[f"turns, {side}"] for side in ("development", "held-out")
    )
    assert {row.owner for row in development}.isdisjoint(row.owner for row in held_out)
    assert {row.gist for row in development}.isdisjoint(row.gist for row in held_out)
