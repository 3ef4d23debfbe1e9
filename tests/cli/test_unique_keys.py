"""Further unique keys, and keys with expressions, nested fields and filters."""

import json
import shlex

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from delta_tables import append, cached, load, refused, rows
from deltalake import DeltaTable

pytestmark = pytest.mark.also_on("iceberg")

EMAIL = ("--unique", "lower(trim(email))", "--where", "NOT gone")
DECLARED = [{"columns": ["lower(trim(email))"], "where": "NOT gone"}]
HEADER = "id,email,gone\n"


@pytest.fixture
def users(lakekey):
    csv = HEADER + "1,ann@x,false\n2,bob@x,false\n3,ANN@x,true\n4,,false\n5,,false\n"
    table = load(lakekey, csv, "--deletion-vectors", "on")
    lakekey("key", "add", "t", "--key", "id", *EMAIL)
    return table


def batch(lakekey, lines, header=HEADER):
    (lakekey.folder / "batch.csv").write_text(header + lines)
    return "batch.csv"


def unique_keys(lakekey):
    return lakekey.json("key", "show", "t")["unique_keys"]


@pytest.mark.also_on("iceberg", "s3")
def test_rows_may_swap_values_but_not_share_one(lakekey, users):
    assert unique_keys(lakekey) == DECLARED
    assert lakekey.json("merge", "t", batch(lakekey, "1,bob@x,false\n2,ann@x,false\n"))["committed"]
    taken = batch(lakekey, '6," Bob@X",false\n')
    for writer in (
        ("merge", "t", taken),
        ("merge", "t", taken, "--dry-run"),
        ("cat", taken, "-o", "t", "--append"),
    ):
        message = refused(lakekey, *writer, status=1)
        assert "unique key (lower(trim(email))) where NOT gone" in message
        assert "=bob@x is in 2 rows" in message
    assert lakekey.json("check", "t")["rows_scanned"] == 0


def test_a_column_that_the_batch_lacks_counts_with_its_stored_value(lakekey, users):
    revived = batch(lakekey, "3,false\n", "id,gone\n")
    assert "ann@x" in refused(lakekey, "merge", "t", revived, status=1)
    lakekey("merge", "t", batch(lakekey, "3,false\n1,true\n", "id,gone\n"))
    assert rows(users)[:3] == [(1, "ann@x", True), (2, "bob@x", False), (3, "ANN@x", False)]


def test_an_overwrite_and_a_stream_keep_it(lakekey, users):
    twice = batch(lakekey, "1,a,false\n2,A,false\n")
    refused(lakekey, "cat", twice, "-o", "t", "--overwrite", status=1)
    refused(lakekey, "dedup", twice, "--key", "id", "-o", "t", "--overwrite", status=1)
    lakekey("cat", batch(lakekey, "7,ann@x,false\n"), "-o", "t", "--overwrite")
    (lakekey.folder / "drops").mkdir()
    (lakekey.folder / "drops/a.csv").write_text(HEADER + "8,Ann@x,false\n")
    stream = ("stream", "drops", "-o", "t", "--key", "id", "--ttl", "1h", "--checkpoint", "c")
    assert "ann@x" in lakekey(*stream, "--once", status=1).stderr
    assert rows(users) == [(7, "ann@x", False)]
    (lakekey.folder / "drops/b.csv").write_text(HEADER + "9,cy,false\n10,CY,false\n11,cy,true\n")
    report = lakekey.json(*stream, "--once", "--quarantine", "q", "--batch-rows", "2")
    assert (report["rows_out"], report["rejected"]) == (2, 2)
    assert rows(users, "id") == [(7,), (9,), (11,)]
    assert rows(lakekey.folder / "q", "id, _lakekey_reason") == [(8, "unique"), (10, "unique")]


def test_a_check_reads_what_another_engine_added_and_offers_no_removal(lakekey, users):
    append(users, id=[6, 7], email=["BOB@x", "new@x"], gone=[False, False])
    report = lakekey.json("check", "t", status=1)
    [found] = report["unique_keys"]
    assert (found["duplicate_keys"], found["surplus_rows"], report["rows_scanned"]) == (1, 1, 4)
    assert found["examples"][0]["key"] == {"lower(trim(email))": "bob@x"}
    assert "does not hold: 1 key repeated" in lakekey("check", "t", status=1).stdout
    lakekey("check", "t", "--where", "id <> 6")
    lakekey("check", "t", "--where", "id <> 7", status=1)

    message = refused(lakekey, "merge", "t", batch(lakekey, "8,z,false\n"), status=1)
    assert "already breaks" in message
    assert "BOB@x" in lakekey(*shlex.split(message.rpartition("lakekey ")[2])).stdout
    lakekey("merge", "t", batch(lakekey, "6,BOB@x,true\n"))
    lakekey("check", "t")


def test_a_false_key_is_not_declared(lakekey, users):
    assert "ann@x" in refused(lakekey, "key", "add", "t", "--unique", "lower(email)", status=1)
    assert not lakekey.json("key", "add", "t", "--unique", 'LOWER( trim("EMAIL"))', *EMAIL[2:])[
        "committed"
    ]


def test_what_is_not_a_function_of_the_row_is_refused(lakekey, users):
    for flags, naming in {
        ("--unique", "id + random()"): "random",
        ("--unique", "concat(id, current_date)"): "current_date",
        ("--unique", "id", "--where", "now() > DATE '2020-01-01'"): "now",
        ("--unique", "concat(id, ago(INTERVAL 1 DAY))"): "ago",
        ("--unique", "concat(id, current_setting('threads'))"): "current_setting",
        ("--unique", "hash(id)"): "hash",
        ("--unique", "_file,id"): "_file",
        ("--unique", "sum(id)"): "aggregate",
        ("--unique", "(SELECT 1)"): "subquery",
        ("--unique", "lower(emial)"): "email",
        ("--unique", "lower(id)"): "lower",
        ("--unique", "id", "--where", "email"): "not a condition",
        ("--unique", "lower(email),lower( EMAIL )"): "twice",
        ("--unique", "id" + " + 1" * 2000): "4,096 bytes",
        ("--where", "gone"): "--unique",
        ("--unique", "email", "--latest", "id"): "rule",
    }.items():
        assert naming in lakekey("key", "add", "t", *flags, status=2).stderr, flags
    lakekey("key", "add", "t", "--unique", "id", "--unique", "email", status=2)
    assert unique_keys(lakekey) == DECLARED


def test_an_expression_works_in_utc_wherever_it_runs(lakekey):
    load(lakekey, "id,seen\n1,2024-05-01T23:30:00Z\n2,2024-05-02T00:30:00Z\n")
    tokyo = {"TZ": "Asia/Tokyo"}
    lakekey("key", "add", "t", "--unique", "seen::DATE", env=tokyo)
    later = batch(lakekey, "3,2024-05-02T23:00:00Z\n", "id,seen\n")
    lakekey("cat", later, "-o", "t", "--append", env=tokyo, status=1)


def test_an_expression_is_not_evaluated_outside_its_filter_or_for_deleted_rows(lakekey):
    header = "id,kind,code\n"
    table = load(lakekey, header + "1,n,7\n2,s,x\n3,n,bad\n", "--deletion-vectors", "on")
    lakekey("key", "add", "t", "--key", "id")
    number = ("key", "add", "t", "--unique", "code::INT", "--where", "kind = 'n'")
    assert "bad" in lakekey(*number, status=2).stderr
    lakekey("merge", "t", batch(lakekey, "3,n,8\n", header))
    assert lakekey(*number).stderr == ""
    mixed = batch(lakekey, "4,n,007\n5,n,worse\n6,s,7\n", header)
    assert "worse" in refused(lakekey, "merge", "t", mixed, status=2)
    assert lakekey.json("merge", "t", mixed, "--quarantine", "q")["rejected"] == 2
    assert rows(table, "id") == [(1,), (2,), (3,), (6,)]


def test_a_nested_field(lakekey):
    def write(*pairs):
        contacts = [contact and {"phone": contact, "note": "x"} for _, contact in pairs]
        kind = pa.struct({"phone": pa.string(), "note": pa.string()})
        table = pa.table({"id": [key for key, _ in pairs], "contact": pa.array(contacts, kind)})
        pq.write_table(table, lakekey.folder / "in.parquet")
        return "in.parquet"

    lakekey("merge", "t", write((1, "555"), (2, None), (3, None)), "--key", "id")
    lakekey("key", "add", "t", "--unique", "contact.phone")
    assert "contact.phone=555" in refused(lakekey, "merge", "t", write((2, "555")), status=1)
    lakekey("merge", "t", write((2, "555"), (1, None)))


def test_a_key_whose_filter_no_row_passes_and_one_that_allows_a_single_row(lakekey, users):
    lakekey("key", "add", "t", "--unique", "true", "--where", "id > 100")
    lakekey("merge", "t", batch(lakekey, "101,,\n"))
    refused(lakekey, "merge", "t", batch(lakekey, "102,,\n"), status=1)


def test_the_tables_key_may_be_an_expression(lakekey):
    table = load(lakekey, "email,v\nAnn@x,1\nbob@x,1\n")
    lakekey("key", "add", "t", "--key", "lower(email)", "--latest", "v")
    report = lakekey.json("merge", "t", batch(lakekey, "ANN@x,2\nBOB@x,0\ncy@x,1\n", "email,v\n"))
    assert (report["updated"], report["stale"], report["inserted"]) == (1, 1, 1)
    assert rows(table) == [("ANN@x", 2), ("bob@x", 1), ("cy@x", 1)]
    refused(lakekey, "merge", "t", batch(lakekey, ",1\n", "email,v\n"), status=1)
    assert "email" in refused(lakekey, "merge", "t", batch(lakekey, "1\n", "v\n"), status=2)
    assert lakekey.json("check", "t")["rows_scanned"] == 0
    append(table, email=["Cy@x"], v=[5])
    assert lakekey.json("check", "t", status=1)["rows_scanned"] == 1
    lakekey("dedup", "t", "--in-place")
    assert rows(table) == [("ANN@x", 2), ("Cy@x", 5), ("bob@x", 1)]
    events = batch(lakekey, "a,9\n", "email,v\n")
    cdc = ("cdc", "t", events, "--key", "email", "--sequence-by", "v")
    assert "lower(email)" in refused(lakekey, *cdc, status=2)
    lakekey("table", "alter", "t", "--rename", "email=mail")
    assert lakekey.json("key", "show", "t")["key"] == ["lower(mail)"]
    assert lakekey.json("key", "drop", "t", "--key", "LOWER(mail)")["key"] == []


def test_a_merge_by_a_further_key_keeps_the_tables_own(lakekey):
    table = load(lakekey, "id,email\n1,a\n2,b\n")
    lakekey("key", "add", "t", "--key", "id", "--unique", "lower(email)")
    by_email = ("--key", "lower(email)")
    refused(lakekey, "merge", "t", batch(lakekey, "2,A\n", "id,email\n"), *by_email, status=1)
    lakekey("merge", "t", batch(lakekey, "3,A\n", "id,email\n"), *by_email)
    assert rows(table) == [(2, "b"), (3, "A")]


def test_a_refused_change_frees_no_value_all_down_a_chain(lakekey):
    size = 2000
    table = load(lakekey, "id,n\n" + "".join(f"{i},{i}\n" for i in range(size + 1)))
    lakekey("key", "add", "t", "--key", "id", "--unique", "n")
    shifted = "".join(f"{i},{i + 1}\n" for i in range(size)) + "-1,-1\n"
    report = lakekey.json("merge", "t", batch(lakekey, shifted, "id,n\n"), "--quarantine", "q")
    assert (report["rejected"], report["inserted"], report["updated"]) == (size, 1, 0)
    assert rows(table) == [(i, i) for i in range(-1, size + 1)]


def test_current_rows_of_a_history(lakekey):
    header = "id,email,seq\n"
    first = batch(lakekey, "1,a,1\n1,b,2\n2,a,3\n", header)
    lakekey("cdc", "t", first, "--key", "id", "--sequence-by", "seq", "--scd", "2")
    lakekey("key", "add", "t", "--unique", "email", "--where", "__END_AT IS NULL")
    events = batch(lakekey, "3,b,4\n4,c,4\n", header)
    assert "email=b" in lakekey("cdc", "t", events, status=1).stderr
    assert len(rows(lakekey.folder / "t")) == 3
    report = lakekey.json("cdc", "t", events, "--quarantine", "q")
    assert (report["inserted"], report["rejected"]) == (1, 1)
    [(error, record)] = rows(lakekey.folder / "q", "_lakekey_error, _lakekey_record")
    assert "line 2" in error
    assert "unique key (email)" in error
    assert record == "3,b,4"
    lakekey("check", "t", "--full")


def test_it_follows_its_columns(lakekey):
    load(
        lakekey,
        "id,year,born,code\n1,1,2001-01-01,7\n2,1,2002-01-01,007\n",
        "--types",
        "code=string",
    )
    lakekey("key", "add", "t", "--unique", "extract(year FROM born) + year", "--where", "id > 0")
    lakekey("key", "add", "t", "--unique", "code")
    for column in ("id", "year", "born", "code"):
        assert "key" in refused(lakekey, "table", "alter", "t", "--drop", column, status=2)
    assert "code=7" in refused(lakekey, "table", "alter", "t", "--retype", "code=int", status=1)
    lakekey("table", "alter", "t", "--rename", "year=order,id=year,code=a b")
    assert sorted(unique_keys(lakekey), key=str) == [
        {"columns": ["a b"], "where": None},
        {"columns": ['extract(year FROM born) + "order"'], "where": "year > 0"},
    ]
    again = batch(lakekey, "3,0,2002-01-01,8\n", "year,order,born,a b\n")
    refused(lakekey, "cat", again, "-o", "t", "--append", status=1)


def test_it_follows_another_engines_rename(lakekey):
    table = load(lakekey, HEADER + "1,a,false\n", "--property", "delta.columnMapping.mode=name")
    lakekey("key", "add", "t", *EMAIL)
    latest = max((table / "_delta_log").glob("*.json"))
    [metadata] = [line for line in latest.read_text().splitlines() if '"metaData"' in line]
    action = json.loads(metadata)
    schema = json.loads(action["metaData"]["schemaString"])
    schema["fields"][1]["name"] = "mail"
    action["metaData"]["schemaString"] = json.dumps(schema)
    latest.with_stem(f"{2:020}").write_text(json.dumps(action) + "\n")
    assert DeltaTable(table).schema().fields[1].name == "mail"
    assert unique_keys(lakekey)[0]["columns"] == ["lower(trim(mail))"]
    twice = batch(lakekey, "2,A,false\n", "id,mail,gone\n")
    refused(lakekey, "cat", twice, "-o", "t", "--append", status=1)


def test_show_describe_export_drop_and_restore(lakekey, users):
    lakekey("key", "add", "t", "--unique", "email")
    lakekey("key", "add", "t", "--unique", "email", "--where", "gone")
    described = lakekey.json("table", "describe", "t")["keys"]
    shown = lakekey("key", "show", "t").stdout.splitlines()[1:]
    assert described == [line.strip() for line in shown]
    assert len(described) == 4

    exported = lakekey("key", "export", "t", "--name", "t")
    assert "CONSTRAINT t_email_unique UNIQUE (email) NOT ENFORCED RELY" in exported.stdout
    assert "lower" not in exported.stdout
    assert exported.stderr.count("left out") == 2

    lakekey("key", "drop", "t", "--unique", "email")
    assert {"columns": ["email"], "where": "gone"} in unique_keys(lakekey)
    lakekey("key", "drop", "t", "--unique", "email", "--where", "NOT gone", status=2)
    assert lakekey.json("key", "drop", "t", "--unique", "Email")["unique_keys"] == DECLARED
    assert "lower(trim(email))" in lakekey("table", "restore", "t", "--version", "0").stderr
    assert unique_keys(lakekey) == []
    lakekey("key", "add", "t", *EMAIL)
    assert lakekey.json("key", "drop", "t")["unique_keys"] == []


def test_a_compaction_keeps_each_index_and_proof(lakekey, users):
    for key in range(6, 9):
        lakekey("merge", "t", batch(lakekey, f"{key},u{key},false\n"))
    assert lakekey.json("table", "compact", "t")["files_added"] == 1
    assert len({path.parent for path in cached(users, ".run")}) == 2
    assert lakekey.json("check", "t")["rows_scanned"] == 0
    append(users, id=[9], email=["U7"], gone=[False])
    assert lakekey.json("check", "t", status=1)["rows_scanned"] == 2
