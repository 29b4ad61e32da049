"""What a step of a command line is for, which decides what its non-zero exit means."""

import re

from netlift._shared.shell.commands import Step


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


_SEARCHES = _words("grep egrep fgrep zgrep rg ag ack pgrep pkill killall pidof findstr check-ignore")
_COMPARISONS = _words("diff cmp diff-index diff-files")
_PROBES = _words("test [ [[ which type command hash whereis where lsof printenv getent false")
_GIT_PROBES = _words("config show-ref merge-base rev-parse symbolic-ref cat-file")
_PACKAGE_MANAGERS = _words("pip pip3 npm pnpm yarn brew")
_PACKAGE_QUERIES = _words("show ls list why")
_FILE_TOOLS = _words(
    "ls cat head tail sed awk find fd wc sort uniq cut tr nl stat file du tree readlink jq xargs tee"
    " cd pwd echo printf sleep true rm mkdir cp mv touch chmod ln kill ps export"
)
UTILITIES = _SEARCHES | _COMPARISONS | _PROBES | _FILE_TOOLS
_CHECKERS = _words(
    "pytest unittest tox nox mypy pyright basedpyright ty ruff flake8 pylint black isort bandit py_compile"
    " jest vitest mocha ava playwright cypress eslint tsc tsgo vue-tsc svelte-check biome oxlint prettier"
    " stylelint knip golangci-lint staticcheck govulncheck rspec rubocop standardrb brakeman phpunit phpstan"
    " shellcheck bats hadolint actionlint yamllint markdownlint markdownlint-cli2 codespell pre-commit prek"
    " lefthook make ninja ctest gcc g++ clang clang++ rustc javac swiftc swiftlint xcodebuild"
    " mvn gradle gradlew"
)
_CHECK_VERB = re.compile(
    r"(?:^|[-_/])(?:tests?|lint|checks?|build|vet|type-?check|clippy|nextest|fmt|format|validate|verify"
    r"|audit|outdated|doctor|compile|e2e|coverage|quality)(?:$|[-_:.])"
)
_MOVERS = _words("git curl wget ssh scp rsync tar unzip")
_RUNS_HOOKS = _words("commit push")
_INTERPRETER = re.compile(r"python[\d.]*|node|bun|deno|tsx|ruby|perl|php")


def subcommand(step: Step) -> str:
    words = iter(step.arguments)
    for word in words:
        if word in ("-C", "-c"):
            next(words, None)
        elif not word.startswith("-"):
            return word
    return ""


def answer_kind(step: Step) -> str | None:
    """The kind of answer that this step gives by exiting with 1, if it answers so."""
    name = subcommand(step) if step.program in ("git", "xargs") else step.program
    if name in _SEARCHES:
        return "no_match"
    if name in _COMPARISONS:
        return "difference"
    asks = (step.program == "jq" and "-e" in step.arguments) or (
        step.program in _PACKAGE_MANAGERS and subcommand(step) in _PACKAGE_QUERIES
    )
    return "probe" if asks or name in _PROBES or (step.program == "git" and name in _GIT_PROBES) else None


def _is_inline_script(step: Step) -> bool:
    return bool(_INTERPRETER.fullmatch(step.program)) and step.arguments[:1] in (("-c",), ("-e",), ("-",), ())


def is_check(step: Step) -> bool:
    """Whether the step is a test, linter or build, whichever runner starts it."""
    if step.program in UTILITIES or step.program in _MOVERS or _is_inline_script(step):
        return False
    if step.program == "gh":
        return step.arguments[:2] == ("pr", "checks") or "--exit-status" in step.arguments
    if step.program in _CHECKERS:
        return True
    words = [step.program, *(word for word in step.arguments[:5] if word[0] not in "'\"")]
    return any(word.rpartition("/")[2] in _CHECKERS or _CHECK_VERB.search(word) for word in words)


def asks_if_installed(step: Step) -> bool:
    return step.program in ("which", "type") or step.arguments == ("--version",)


def runs_hooks(step: Step) -> bool:
    return step.program == "git" and subcommand(step) in _RUNS_HOOKS


def only_handles_text(step: Step) -> bool:
    """Whether the step prints files' contents, in which any error may be quoted."""
    return step.program in UTILITIES or (step.program == "git" and answer_kind(step) is not None)
