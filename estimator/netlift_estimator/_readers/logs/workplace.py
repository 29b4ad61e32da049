"""Whose work and which project a log's working folder and git remote tell of."""

import re

_HOME = re.compile(
    r"(?:(?:/var|/usr|/export|/wsl(?:\$|\.localhost)/[^/]+)?/home"
    r"|(?:(?:/\?/|/)?[a-z]:|(?:/mnt|/cygdrive)?/[a-z])?/users)/([^/]+)"
    r"|/root(?=/|$)",
    re.IGNORECASE,
)
# Accounts that images, CI services and cloud machines come with.
_NOBODY = re.compile(
    r"root|user\d?|username|admin(?:istrator)?|guest|nobody|default|public|shared|owner|me|test"
    r"|(?:gitlab-)?runner|runneradmin|ci|circleci|jenkins|travis|buildkite-agent|build(?:er)?|worker"
    r"|ubuntu|debian|centos|fedora|ec2-user|azureuser|vagrant|pi|docker|linuxbrew"
    r"|vscode|node|codespace|gitpod|coder|jovyan|dev(?:eloper|container)?|app(?:user)?|sandbox"
    r"|agent|claude|codex"
)
_HOLDS_PROJECTS = re.compile(
    r"projects?|code|src|work|workspaces?|dev|developer|git|repos|repositories|documents|desktop|tmp|srv",
    re.IGNORECASE,
)
_WORKTREES = re.compile(r"\.?worktrees?|\.trees|wt|\.conductor|\.claude-worktrees")
_BESIDE_REPOSITORY = re.compile(r"(.+)[._-]worktrees")
_LONGEST_PATH = 4096
_REMOTE_NAME = re.compile(r"[/:\\](\.?\w[\w.-]*?)(?:\.git)?/*$")


def user_in(folder: str) -> str | None:
    """The owner of the home folder that `folder` lies in, on Linux, macOS, Windows or WSL."""
    home = _HOME.match(_slashed(folder))
    name = ((home and home[1]) or "").lower()
    return name if name and not _NOBODY.fullmatch(name) else None


def project_in(folder: str, remote: str = "") -> str | None:
    """The repository's name. A home folder is no project, and its name is a person's."""
    if named := _REMOTE_NAME.search(remote[-300:]):
        return named[1]
    parts = _below_home(folder[:_LONGEST_PATH])
    for position, part in enumerate(parts):
        before, after = parts[:position], parts[position + 1 :]
        if part == "workspaces" and before[-1:] == ["conductor"] and after:
            return after[0]
        if _WORKTREES.fullmatch(part) and after:
            return _repository_of_worktree(before, after)
        if beside := _BESIDE_REPOSITORY.fullmatch(part):
            return beside[1] if after else part
    return parts[-1] if parts else None


def outermost(folder: str, other: str) -> str:
    """`other` if it could be the project that `folder` lies in, and otherwise `folder`."""
    parts = _below_home(other)
    holds = parts and _slashed(folder).startswith(f"{_slashed(other)}/")
    return other if holds and not _HOLDS_PROJECTS.fullmatch(parts[-1]) else folder


def _repository_of_worktree(before: list[str], after: list[str]) -> str:
    """Worktrees lie inside their repository, or in a common folder under its name."""
    if before[-1:] == [".codex"]:
        return after[:2][-1]
    if before and before[-1].startswith("."):
        before = before[:-1]
    return before[-1] if before and not _HOLDS_PROJECTS.fullmatch(before[-1]) else after[0]


def _below_home(folder: str) -> list[str]:
    folder = _slashed(folder)
    home = _HOME.match(folder)
    return [part for part in folder[home.end() if home else 0 :].split("/") if part and part[-1] != ":"]


def _slashed(folder: str) -> str:
    return re.sub(r"[\\/]+", "/", folder).rstrip("/")
