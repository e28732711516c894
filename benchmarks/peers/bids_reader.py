"""How many samples pymovements loads from each eye-tracking file below `folder`, and how many the file has."""

import gzip
import json
import sys
from pathlib import Path

import numpy as np


def main(given_path: str, found_path: str) -> None:
    import pymovements

    loaded, written = [], []
    for path in Path(str(np.load(given_path)["folder"])).rglob("*_physio.tsv.gz"):
        columns = json.loads(path.with_name(path.name.replace(".tsv.gz", ".json")).read_text())["Columns"]
        options = {"separator": "\t", "has_header": False, "new_columns": columns, "null_values": "n/a"}
        gaze = pymovements.gaze.from_csv(
            path, time_column="timestamp", time_unit="s", position_columns=columns[1:3], read_csv_kwargs=options
        )
        loaded.append(len(gaze.samples))
        written.append(gzip.decompress(path.read_bytes()).count(b"\n"))
    np.savez(found_path, loaded=loaded, written=written)


if __name__ == "__main__":
    main(*sys.argv[1:])
