import pytest

from netlift._shared.shell.acts import acts_of
from netlift._shared.shell.commands import steps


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
        ("pytest 2>&1 | tail -20", ""),
        ("pytest; echo done", ""),
        ("git commit -m x || true", ""),
        ("npm run lint", "check"),
    ],
)
def test_what_a_command_does_with_the_work(command, acts):
    assert acts_of(steps(command)) == tuple(acts.split())


@pytest.mark.parametrize(
    ("output", "acts"),
    [
        ("12 passed in 0.4s", "check"),
        ("test result: ok. 3 passed; 0 failed", "check"),
        ("1 failed, 11 passed in 0.4s", "check failing"),
        ("ok  shop/cart\nFAIL shop/tax", "check failing"),
        ("collecting ...", ""),
    ],
)
def test_a_piped_check_goes_by_its_output(output, acts):
    assert acts_of(steps("pytest 2>&1 | tail -20"), output) == tuple(acts.split())
