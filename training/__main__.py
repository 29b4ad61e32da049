"""Writes the classifier's weights into the source tree and prints its accuracy."""

import sys
from pathlib import Path

from netlift._shared.signals import model
from training import fit, report
from training.rows import DATA, training_rows

if absent := [name for name in ("corpus", "rated", "turns") if not (DATA / name).is_dir()]:
    sys.exit(
        f"{DATA} has no {absent[0]}/: set NETLIFT_TEST_DATA to the folder with corpus/, rated/ and turns/"
    )
rows = training_rows()
weights = fit.fit(rows)
Path(model.__file__).with_name(model.FILE).write_bytes(weights)
print("\n".join(report.tables(rows, model.Model(weights))))
