"""docs/guides/switch-to-a-cheaper-model.md, followed to the letter but for the ports."""

import os
import re
import subprocess
import sys

import pytest

from tests.support.command import netlift
from tests.support.service import serving
from tests.test_manual import ROOT, blocks, commands

pytestmark = pytest.mark.guides
PAGE = "docs/guides/switch-to-a-cheaper-model.md"
NUMBER = r"[-+]?\d+\.\d+"


def test_late_outcomes_lead_to_no_worse_and_cheaper_but_worse_for_enterprise(tmp_path):
    [settings], [shown] = blocks(PAGE, "toml"), blocks(PAGE, "text")
    (tmp_path / "netlift.toml").write_text(settings)
    serve, compare = commands(PAGE)
    scripts = re.findall(r"^python (\S+) (\w+)$", "".join(blocks(PAGE, "sh")), re.MULTILINE)
    answers = []
    with serving(tmp_path / "data", serve[1], tmp_path / serve[2]) as service:
        endpoint = {
            "OTEL_EXPORTER_OTLP_ENDPOINT": service.otlp_http_url,
            "OTEL_EXPORTER_OTLP_PROTOCOL": "http/protobuf",
        }
        for script, job in scripts:
            subprocess.run(
                [sys.executable, ROOT / script, job], cwd=tmp_path, env=os.environ | endpoint, check=True
            )
            done = netlift(*(service.url if word.startswith("http") else word for word in compare))
            answers.append(" ".join(done.stdout.split("\n\n")[1].partition("Metric")[0].split()))
    before, after, shown = *answers, " ".join(shown.split())
    assert before.startswith(
        "Wait: it is not yet known whether small is no worse than large by 2 points on resolved"
    )
    assert re.fullmatch(
        r"small is no worse than large by 2 points on resolved overall \(.*\), at a fifth of the cost .*, "
        r"but is worse for plan=enterprise \(.*\)\.",
        after,
    )
    assert re.sub(NUMBER, "", after) == re.sub(NUMBER, "", shown)
    found, printed = ([float(each) for each in re.findall(NUMBER, text)] for text in (after, shown))
    assert found == pytest.approx(printed, abs=0.35)
    assert found[1] < 0.85 * 5 - 0.15 * 13 < found[2]
    assert found[-2] < -13 < found[-1]
