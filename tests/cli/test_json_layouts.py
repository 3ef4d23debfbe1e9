"""JSON that is not one object to a line, keys in either letter case, and nested fields as keys."""

import json

import pytest

ROWS = [
    {"id": 1, "o": {"l": [{"s": 'a"}\\'}, {"s": "{\n"}]}},
    {"id": 2, "o": {"l": []}},
    {"id": 3, "o": None},
]
LAYOUTS = {
    "array": json.dumps,
    "pretty array": lambda rows: json.dumps(rows, indent=2).replace("\n", "\r\n"),
    "arrays": lambda rows: f"\ufeff{json.dumps(rows[:1])}\n[]\n\ufeff{json.dumps(rows[1:])}\n",
    "pretty": lambda rows: "".join(json.dumps(row, indent="\t") + "\n" for row in rows),
    "back to back": lambda rows: "".join(map(json.dumps, rows)),
}
AS_JSONL = ("-o", "-", "--format=jsonl")
STREAM = ("--key=id", "--ttl=1h", "--checkpoint=s", "--once", "--batch-rows=2")


def put(lakekey, content):
    (lakekey.folder / "a.json").write_bytes(content.encode())
    return "a.json"


def printed(result):
    return [json.loads(line) for line in result.stdout.splitlines()]


@pytest.mark.parametrize("layout", LAYOUTS)
def test_every_layout_gives_the_same_rows(lakekey, layout):
    content = LAYOUTS[layout](ROWS)
    assert printed(lakekey("cat", put(lakekey, content), *AS_JSONL)) == ROWS
    assert printed(lakekey("stream", "a.json", *STREAM, *AS_JSONL)) == ROWS
    piped = ("stream", "-", "--input-format=jsonl", *STREAM[:2], "--checkpoint=p", *AS_JSONL)
    assert printed(lakekey(*piped, input=content)) == ROWS


@pytest.mark.parametrize("layout", ["array", "pretty array", "pretty", "back to back"])
def test_a_file_of_several_parts_keeps_its_rows_and_lines(lakekey, layout):
    rows = [{"id": i, "l": [{"id": -1}, {"s": "x" * 9000}]} for i in range(1000)]
    rows[-1]["id"] = "last"
    content = LAYOUTS[layout](rows)
    assert printed(lakekey("cat", put(lakekey, content), *AS_JSONL)) == rows
    line = content.count("\n", 0, content.rindex("{", 0, content.index('"last"'))) + 1
    refused = lakekey("check", "a.json", "--key=id", "--types=id=bigint", status=2)
    assert f"a.json, line {line}," in refused.stderr


@pytest.mark.parametrize(
    ("content", "line"),
    [
        ('[\n{"a": 1},\n{"a": 2}\n', 3),
        ('[\n{"a": 1},\n', 2),
        ('[\n{"a": 1}\n{"a": 2}\n]', 3),
        ('[\n{"a": 1},\n7\n]', 3),
        ('[\n{"a": 1},\n]', 3),
        ('[{"a": 1}]\nmore', 2),
        ('{\n "a": 1\n}\n{\n "a": 1,\n "b": oops,\n "c": 1\n}\n', 6),
        ('{\n "a": 1,\n "b": "open,\n "c": 1\n}\n', 3),
        ('{"a": 1}\n{"a": 2\n{"a": 3}\n', 2),
    ],
)
def test_a_fault_is_named_by_its_line(lakekey, content, line):
    result = lakekey("cat", put(lakekey, content), status=2)
    assert f"a.json, line {line}: bad JSON" in result.stderr


def test_keys_that_differ_in_case_are_one_column(lakekey):
    put(lakekey, '{"UserId": "a", "o": {"N": 1}}\n{"userId": "b", "O": {"n": 2}}\n')
    lakekey("cat", "a.json", "-o", "t")
    rows = printed(lakekey("cat", "t", *AS_JSONL))
    assert rows == [{"UserId": "a", "o": {"N": 1}}, {"UserId": "b", "o": {"N": 2}}]


def test_keys_that_one_object_has_in_both_cases_stay_apart(lakekey):
    put(lakekey, '{"a": 1}\n{"A": 2}\n{"a": 3, "A": 4}\n')
    assert lakekey("cat", "a.json", "-o", "-", "--format=csv").stdout == "a,A\n1,\n,2\n3,4\n"


@pytest.mark.parametrize(
    "ids", [("1", "2"), ('"007"', '"7"'), ("1", '"1"'), ("1.0", "1.00"), ("1", "1.0")]
)
def test_a_nested_key_is_compared_as_written(lakekey, ids):
    one, other = ids
    rows = [(one, 10.5, "crm"), (one, 9.5, "erp"), (other, 1, "crm")]
    lines = [f'{{"c":{{"d":{{"id":{k}}},"v":{v},"s":"{s}"}}}}' for k, v, s in rows]
    dedup = ("dedup", put(lakekey, "\n".join(lines)), "--key=c.d.id", *AS_JSONL)
    assert lakekey(*dedup, "--latest=c.v").stdout.split() == [lines[0], lines[2]]
    assert lakekey(*dedup, "--prefer=c.s=erp", "--latest=c.v").stdout.split() == lines[1:]
    streamed = lakekey("stream", "a.json", "--key=c.d.id", *STREAM[1:-1], *AS_JSONL)
    assert streamed.stdout.split() == [lines[0], lines[2]]


def test_a_nested_field_may_be_a_tables_key(lakekey):
    put(lakekey, '{"ctx": {"id": 1, "n": 1}}\n{"ctx": {"id": 2, "n": 1}}\n')
    assert lakekey.json("merge", "t", "a.json", "--key=ctx.id")["inserted"] == 2
    put(lakekey, '{"ctx": {"id": 2, "n": 5}}\n{"ctx": {"id": 3, "n": 1}}\n')
    report = lakekey.json("merge", "t", "a.json")
    assert (report["key"], report["updated"], report["inserted"]) == (["ctx.id"], 1, 1)


def test_a_nested_field_becomes_a_column_as_the_hint_says(lakekey):
    put(lakekey, '{"ctx": {"id": 1, "n": 1}}\n{"ctx": {"id": 2, "n": 1}}\n')
    lakekey("cat", "a.json", "-o", "nested")
    refused = lakekey("key", "add", "nested", "--references=ctx.id=nested(id)", status=2).stderr
    query = refused.split("'")[1].replace("SOURCE", "a")
    lakekey("sql", query, "-o", "flat.parquet")
    assert lakekey.json("merge", "t", "flat.parquet", "--key=ctx_id")["inserted"] == 2
