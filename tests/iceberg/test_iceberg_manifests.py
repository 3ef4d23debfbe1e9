"""A query reads only the manifests that its filters pass."""

import pytest
from iceberg_reading import refusal
from iceberg_writing import path_of
from querying import results

BATCHES = [
    "(1, 'a', date '1969-01-05'), (2, 'b', date '1969-06-05')",
    "(3, 'c', date '2020-01-01'), (4, 'c', date '2020-02-29')",
    "(5, 'd', date '2020-03-01'), (6, NULL, NULL)",
    "(7, NULL, date '2021-01-01')",
]


@pytest.fixture
def manifests(ice, ice_spark):
    """Of the table t, one for each batch. The first is from before the spec had months."""
    t = ice.in_spark("t")
    ice_spark.sql(f"CREATE TABLE {t} (id bigint, r string, day date) PARTITIONED BY (r)")
    paths = []
    for values in BATCHES:
        ice_spark.sql(f"INSERT INTO {t} VALUES {values}")
        table = ice.load("t")
        paths.append(path_of(table.current_snapshot().manifests(table.io)[0].manifest_path))
        if len(paths) == 1:
            ice_spark.sql(f"ALTER TABLE {t} ADD PARTITION FIELD months(day)")
    return paths


def test_manifests_are_skipped_by_their_partitions(lakekey, ice, manifests):
    contents = [path.read_bytes() for path in manifests]
    for clause, ids, needed in [
        ("r = 'b'", [2], {0}),
        ("r > 'b'", [3, 4, 5], {1, 2}),
        ("r = 'z'", [], set()),
        ("r IS NULL", [6, 7], {2, 3}),
        ("day = '2020-02-29'", [4], {0, 1}),
        ("day < '1970-01-01' OR day >= '2020-03-01'", [1, 2, 5, 7], {0, 2, 3}),
        ("r = 'a' OR id IN (SELECT id + 1 FROM t WHERE r = 'c')", [1, 4, 5], {0, 1, 2, 3}),
        ("r = 'a' UNION ALL SELECT id FROM t WHERE r = 'c'", [1, 3, 4], {0, 1}),
    ]:
        for number, path in enumerate(manifests):
            path.write_bytes(contents[number] if number in needed else b"")
        sql = f"SELECT id FROM t WHERE {clause} ORDER BY 1"
        found = lakekey.json("sql", sql, "--lake", ice.url)
        assert [row[0] for row in found["rows"]] == ids, clause
        assert found["scans"][0]["files"] == 7


def test_what_needs_all_rows_gets_them(lakekey, ice, manifests):
    queries = {
        "SELECT count(*) FROM t WHERE r = 'c'": [[2]],
        "PIVOT (SELECT r FROM t WHERE r < 'c') ON r USING count(*)": [[1, 1]],
        "SELECT count(*) FROM t": [[7]],
        "SELECT count(*) FROM t WHERE r = 'a'": [[1]],
    }
    found = results(lakekey, list(queries), "--lake", ice.url)
    assert [each["rows"] for each in found] == list(queries.values())

    # Deletes apply, and a key is proven of the whole table.
    lakekey("dedup", ice / "t", "--key", "r", "--latest", "id", "--in-place", "--null-keys", "keep")
    command = ("sql", "SELECT id FROM t WHERE r = 'c'", "--lake", ice.url)
    assert lakekey.json(*command)["rows"] == [[4]]
    lakekey("key", "add", ice / "t", "--key", "id")
    manifests[0].unlink()
    assert manifests[0].name in refusal(lakekey, *command)
