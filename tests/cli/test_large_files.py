"""What only shows in inputs and outputs of several parts."""

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest


@pytest.mark.parametrize("ending", ["csv", "jsonl"])
def test_examples_name_their_lines(lakekey, tmp_path, ending):
    padding = "x" * 1000
    repeats = [1_000, 5_000, 7_000, 10_000, 13_000]
    lines = ["id,text"] if ending == "csv" else []
    expected = []
    for row in range(13_001):
        # The second and the last part have a line that is no row.
        if row in (6_000, 12_900):
            lines.append("")
        key = -1 if row in repeats else row
        lines.append(
            f"{key},{padding}" if ending == "csv" else f'{{"id": {key}, "text": "{padding}"}}'
        )
        if row in repeats:
            expected.append(len(lines))
    (tmp_path / f"in.{ending}").write_text("\n".join(lines))
    report = lakekey.json("check", f"in.{ending}", "--key", "id", status=1)
    assert [place["line"] for place in report["examples"][0]["places"]] == expected


@pytest.mark.parametrize(("rows", "files"), [(700_000, 1), (800_000, 2), (5_400_000, 6)])
def test_a_folder_has_files_of_like_sizes(lakekey, tmp_path, rows, files):
    table = pa.table({"id": np.arange(rows, dtype=np.int32)})
    pq.write_table(table, tmp_path / "in.parquet", row_group_size=100_000)
    lakekey("cat", "in.parquet", "-o", "out", "--format", "parquet", "--threads", "2")
    parts = [pq.read_table(path) for path in sorted((tmp_path / "out").iterdir())]
    assert [len(part) for part in parts] == [rows // files] * files
    assert pa.concat_tables(parts) == table
