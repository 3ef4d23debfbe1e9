"""`sql` apart from its guard: names, scans, pruning, output and mistakes."""

import datetime
import os
import pty
import subprocess
from decimal import Decimal

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from delta_tables import append, load, rows
from deltalake import write_deltalake
from querying import answer, results, write


def mistake(lakekey, sql, *flags):
    error = lakekey.json("sql", sql, *flags, status=2)["error"]
    return f"{error['message']}\n{error['hint']}"


def test_tables_files_and_schemas_go_by_their_names(lakekey):
    lake = lakekey.folder / "lake"
    (lake / "Raw").mkdir(parents=True)
    append(lake / "orders", id=[1, 2])
    pq.write_table(pa.table({"id": [3]}), lake / 'Raw/it\'s "odd".parquet')
    pq.write_to_dataset(
        pa.table({"id": [4, 5], "day": [1, 2]}), lake / "hive", partition_cols=["day"]
    )
    (lake / "Raw/events.jsonl").write_text('{"id": 6}\n')
    (lake / "people.csv").write_text("Title\n\nID;Name\n7;x\n")
    expected = {
        "ORDERS": [[1], [2]],
        "main.default.orders": [[1], [2]],
        'raw."it\'s ""odd"""': [[3]],
        "hive WHERE day = 2": [[5]],
        "raw.events WHERE raw.events.id = 6": [[6]],
        "people": [[7]],
        "'people.csv'": [[7]],
        "read_parquet('Raw/*.parquet')": [[3]],
    }
    found = results(lakekey, [f"SELECT id FROM {name}" for name in expected], "--lake", lake)
    assert [result["rows"] for result in found] == list(expected.values())
    assert found[3]["scans"][0]["files_read"] == 1
    assert ["Raw.events"] in answer(lakekey, "SHOW TABLES", "--lake", lake)
    assert answer(lakekey, "DESCRIBE orders", "--lake", lake)[0][:2] == ["id", "BIGINT"]
    assert "did you mean orders?" in mistake(lakekey, "FROM order_", "--lake", lake)


def test_nulls_in_count_sum_and_avg(lakekey):
    write(lakekey, t="g,x a,1 a, a,3 b,")
    sql = "SELECT count(*), count(x), count(DISTINCT x), sum(x), avg(x) FROM t"
    assert answer(lakekey, f"{sql} GROUP BY g ORDER BY g") == [
        [3, 2, 2, 4, 2],
        [1, 0, 0, None, None],
    ]
    assert answer(lakekey, f"{sql} WHERE false") == [[0, 0, 0, None, None]]


@pytest.mark.parametrize("flags", [[], ["--stress-spill"]], ids=["read by DuckDB", "lent"])
def test_deletion_vectors_partitions_and_versions(lakekey, flags):
    lines = "".join(f"{i % 3000},{i % 2},{i}\n" for i in range(5000))
    load(lakekey, f"id,part,n\n{lines}", "--partition-by", "part", "--deletion-vectors", "on")
    lakekey("dedup", "t", "--key", "id", "--latest", "n", "--in-place")
    sql = "SELECT part, count(*), min(n) FROM t {} GROUP BY 1 ORDER BY 1"
    assert answer(lakekey, sql.format(""), *flags) == [[0, 1500, 2000], [1, 1500, 2001]]
    before = lakekey.json("sql", sql.format("AT (VERSION => 0)"), *flags)
    assert before["rows"] == [[0, 2500, 0], [1, 2500, 1]]
    assert "(id) looks like the key" in before["warnings"][0]
    assert answer(lakekey, "SELECT count(*) FROM t", *flags) == [[3000]]


def test_a_column_added_later_is_null_in_older_files(lakekey):
    append(lakekey.folder / "t", id=[1])
    wider = pa.table({"id": [2], "x": ["new"]})
    write_deltalake(lakekey.folder / "t", wider, mode="append", schema_mode="merge")
    assert answer(lakekey, "FROM t ORDER BY id") == [[1, None], [2, "new"]]


def test_filters_skip_files_and_never_rows(lakekey):
    moment = datetime.datetime(2024, 1, 1, 0, 0, 0, 999, datetime.UTC)
    for i in range(4):
        columns = {
            "p": [i % 2],
            "id": [10 * i],
            "s": [str(i + 8)],
            "at": [moment.replace(day=i + 1)],
        }
        write_deltalake(lakekey.folder / "t", pa.table(columns), mode="append", partition_by=["p"])
    expected = {
        "t WHERE p = 1": ([10, 30], 2),
        "t WHERE p + 1 = 1 AND id > 0": ([20], 1),
        "t WHERE id BETWEEN 5 AND 20": ([10, 20], 2),
        "t WHERE id IN (0, 30) OR 20 = id": ([0, 20, 30], 3),
        "t WHERE id NOT BETWEEN 5 AND 20": ([0, 30], 4),
        "t WHERE id = 5": ([], 0),
        "t WHERE s = '9'": ([10], 1),
        "t WHERE s = 9": ([10], 4),
        "t WHERE \"at\" > TIMESTAMPTZ '2024-01-04 00:00:00.000998'": ([30], 1),
        "(SELECT id, p AS q FROM t) WHERE q = 0": ([0, 20], 2),
        "(SELECT id FROM t ORDER BY id LIMIT 1) WHERE id = 10": ([], 4),
        "t LEFT JOIN (SELECT 1) ON p = 1": ([0, 10, 20, 30], 4),
        "(SELECT 10 AS id) LEFT JOIN t USING (id) WHERE p IS NULL": ([], 4),
        "t ANTI JOIN (SELECT 1) ON p = 1": ([0, 20], 4),
        "t WHERE id = 0 AND EXISTS (FROM t WHERE id = 30)": ([0], 2),
    }
    found = results(lakekey, [f"SELECT id FROM {clause} ORDER BY id" for clause in expected])
    assert {
        clause: ([row[0] for row in result["rows"]], result["scans"][0]["files_read"])
        for clause, result in zip(expected, found, strict=True)
    } == expected


def test_the_query_comes_from_an_argument_a_file_or_stdin(lakekey):
    sql = "-- a note; with a semicolon\nSELECT 'a;b' AS x;\n"
    (lakekey.folder / "q.sql").write_text(sql, encoding="utf-8-sig")
    for run in (lakekey("sql", "--", sql), lakekey("sql", "q.sql"), lakekey("sql", "-", input=sql)):
        assert run.stdout == "x\na;b\n"
    assert "missing.sql" in mistake(lakekey, "missing.sql")


def test_values_in_json_and_in_outputs(lakekey):
    sql = """SELECT 12345678901234567.89 AS d, sum(i) AS s, DATE '2024-02-29' AS day,
                    [1, NULL] AS l, 'NaN'::DOUBLE AS f, 1 AS d FROM range(3) r(i)"""
    report = lakekey.json("sql", sql)
    assert report["columns"] == ["d", "s", "day", "l", "f", "d_1"]
    assert report["rows"] == [["12345678901234567.89", 3, "2024-02-29", [1, None], "NaN", 1]]
    lakekey("sql", sql, "-o", "out")
    lakekey("sql", sql, "-o", "out.parquet")
    assert rows(lakekey.folder / "out", "d, s") == [(Decimal("12345678901234567.89"), 3)]
    assert pq.read_table(lakekey.folder / "out.parquet")["l"].to_pylist() == [[1, None]]
    assert "--overwrite" in mistake(lakekey, sql, "-o", "out")
    assert answer(lakekey, f"SELECT sum(i) FROM (VALUES ({2**63 - 1}), (1)) v(i)") == [[str(2**63)]]


def test_a_large_result_keeps_its_order_on_disk(lakekey):
    sql = "SELECT i FROM range(200000) r(i) ORDER BY i DESC"
    lakekey("sql", sql, "-o", "out.parquet", "--stress-spill")
    assert pq.read_table(lakekey.folder / "out.parquet")["i"].to_pylist() == [
        *range(199999, -1, -1)
    ]
    report = lakekey.json("sql", sql, "--max-rows", 2)
    assert (report["rows"], report["truncated"]) == ([[199999], [199998]], True)


def test_an_output_table_keeps_its_declared_key(lakekey):
    load(lakekey, "id\n1\n")
    lakekey("key", "add", "t", "--key", "id")
    lakekey("sql", "FROM t", "-o", "t", "--append", status=1)
    lakekey("sql", "SELECT id + 1 AS id FROM t", "-o", "t", "--append")
    assert rows(lakekey.folder / "t") == [(1,), (2,)]


def test_a_terminal_gets_a_table_with_no_control_characters(lakekey):
    ours, theirs = pty.openpty()
    sql = "SELECT chr(27) || '[2J' AS text, 5 AS number"
    subprocess.run([lakekey.binary, "sql", sql], stdout=theirs, check=True)
    shown = os.read(ours, 4096).decode().splitlines()
    os.close(ours)
    os.close(theirs)
    assert [line.split() for line in shown[::2]] == [["text", "number"], ["\\u001b[2J", "5"]]


def test_mistakes_name_their_cause(lakekey):
    write(lakekey, t="id 1")
    for sql, cause in {
        "SELECT 1\nFROM t WHERE (": "line 2",
        "SELECT idd FROM t": "idd",
        "DELETE FROM t": "only a query",
        "COPY t TO 'copy.csv'": "only a query",
        "CREATE TABLE u AS FROM t": "-o OUT",
        "FROM read_text('t.csv')": "read_text is not available",
        "FROM t AT (VERSION => 0.1)": "AT takes a version number",
        "CREATE VIEW v AS FROM v; FROM v": "uses itself",
        "SELECT " + "abs(" * 1500 + "1" + ")" * 1500: "depth",
        "SELECT 'x'::INT": "Conversion",
        " -- nothing": "does not end in a query",
    }.items():
        assert cause in mistake(lakekey, sql)
    endless = "SELECT max(hash(i)) FROM range(1000000000000) r(i)"
    assert "took longer than 0.1 s" in mistake(lakekey, endless, "--timeout", "100ms")
