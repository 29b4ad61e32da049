from pathlib import Path

import pytest

from netlift_estimator._cli.dashboards import dashboards
from netlift_estimator._model.errors import InputError
from tests.support.command import netlift

GRAFANA = Path(__file__).parents[2] / "grafana"


def test_one_command_writes_dashboards_provisioning_and_rules(tmp_path):
    written = [
        Path(line).relative_to(tmp_path) for line in netlift("dashboards", tmp_path).stdout.splitlines()
    ]
    assert {path.parts[0] for path in written} == {"dashboards", "provisioning", "alerts", "prometheus.yaml"}
    assert all((tmp_path / path).read_bytes() == (GRAFANA / path).read_bytes() for path in written)


def test_an_edited_file_is_replaced_only_when_forced(tmp_path):
    edited = tmp_path / "prometheus.yaml"
    edited.write_text("mine")
    with pytest.raises(InputError, match="--force"):
        dashboards(tmp_path)
    assert (list(tmp_path.iterdir()), edited.read_text()) == ([edited], "mine")
    dashboards(tmp_path, force=True)
    assert "scrape_configs" in edited.read_text()


def test_a_file_in_place_of_the_folder_is_a_clear_error(tmp_path):
    (tmp_path / "taken").touch()
    with pytest.raises(InputError, match="Give a folder"):
        dashboards(tmp_path / "taken")
