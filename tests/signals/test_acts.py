import pytest

from netlift._shell.acts import acts_of
from netlift._shell.commands import steps


@pytest.mark.parametrize(
    ("command", "acts"),
    [
        ("git add -A && git commit -m 'Weigh crates'", "ship"),
        ("git -C repo push origin main", "ship"),
        ("gh pr create --fill", "ship"),
        ("pytest -q && git push", "check ship"),
        ("git push --dry-run", ""),
        ("git push origin --delete old", ""),
        ("gh pr view 3", ""),
        ("echo git commit", ""),
        ("git log --grep commit", ""),
        ("git revert HEAD", "revert"),
        ("git revert --abort", ""),
        ("git reset --hard", "revert"),
        ("git checkout -- crates.py", "revert"),
        ("git checkout main", ""),
        ("git restore --staged crates.py", ""),
        ("npm run lint", "check"),
    ],
)
def test_what_a_command_does_with_the_work(command, acts):
    assert acts_of(steps(command)) == tuple(acts.split())
