"""The fast paths of the text readers give what the plain ones do."""

import csv
import io
import json
from random import Random

import pytest

PLAIN = "--stress-force=json-parser,portable-csv,reread-text"
VALUES = [
    0,
    -7,
    2**70,
    1.5,
    1e-300,
    True,
    None,
    "",
    "NA",
    'a"b\\',
    "é世界😀",
    "x" * 70,
    [1],
    {"n": 1},
]


def lines(random, count):
    """Objects that leave keys out, and are spelled in a few ways."""
    for n in range(count):
        row = {"n": n, "k": random.choice([f"k{random.randrange(count)}", "é\n", "😀"])}
        row |= {name: random.choice(VALUES) for name in ("a", "b", "c") if random.random() < 0.8}
        if random.random() < 0.1:
            row = {"K" if name == "k" else name: row[name] for name in reversed(row)}
        separators = random.choice([(",", ":"), (",", ":"), (", ", ": ")])
        yield json.dumps(row, ensure_ascii=random.random() < 0.5, separators=separators)


@pytest.mark.parametrize("seed", range(4))
def test_jsonl_reads_the_same_on_every_path(lakekey, seed):
    random = Random(seed)
    ends = ["\n", "\r\n", "\n\n", "\r"][: seed + 1]
    text = "".join(line + random.choice(ends) for line in lines(random, 8000))
    (lakekey.folder / "t.jsonl").write_text(text, newline="")
    nulls = ["--null", "NA"] * (seed % 2)
    for command, status in (
        (["cat", "t.jsonl", "-o", "-", "--format=jsonl"], 0),
        (["cat", "t.jsonl", "-o", "-", "--format=csv"], 0),
        (["check", "t.jsonl", "--key=k"], 1),
        (["dedup", "t.jsonl", "--key=k", "--latest=n", "-o", "-", "--format=jsonl"], 0),
    ):
        fast = lakekey(*command, *nulls, status=status).stdout
        assert fast == lakekey(*command, *nulls, PLAIN, status=status).stdout
    printed = lakekey("cat", "t.jsonl", "-o", "-", "--format=jsonl").stdout.split("\n")[:-1]
    expected = [json.loads(line) for line in text.replace("\r", "\n").split("\n") if line]
    assert [json.loads(line).get("a") for line in printed] == [row.get("a") for row in expected]


@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize("columns", [2, 40])
def test_csv_reads_as_python_wrote_it_on_every_path(lakekey, end, columns):
    """Quotes are rare, so that stretches with and without them follow one another."""
    random = Random(columns)

    def cell():
        if random.random() < 0.002:
            return random.choice(['a"b', "a,b", "a\r\n" * random.randrange(1, 900) + "b"])
        return "x" * random.choice([0, 1, 1, 2, 9, 70])

    table = [[f"c{i}" for i in range(columns)]]
    table += [[str(n)] + [cell() for _ in range(columns - 1)] for n in range(80_000 // columns)]
    with (lakekey.folder / "t.csv").open("w", newline="") as file:
        csv.writer(file, lineterminator=end).writerows(table)
    for flags in ([], [PLAIN]):
        printed = lakekey("cat", "t.csv", "-o", "-", "--format=csv", *flags, input=b"").stdout
        assert list(csv.reader(io.StringIO(printed.decode(), newline=""))) == table


@pytest.mark.parametrize("value", [b"01", b"1.", b'"\\ud800"', b'"\xe9"', b'"\t"', b'1,"k":2'])
def test_a_bad_line_among_lines_of_its_shape_is_named(lakekey, value):
    good = b'{"k":1}\n' * 100
    (lakekey.folder / "t.jsonl").write_bytes(good + b'{"k":' + value + b"}\n" + good)
    error = lakekey("check", "t.jsonl", "--key=k", status=2).stderr
    assert "line 101" in error
    assert error == lakekey("check", "t.jsonl", "--key=k", PLAIN, status=2).stderr


@pytest.mark.parametrize("end", ["\n", "\r\n"])
@pytest.mark.parametrize("kind", ["csv", "jsonl"])
def test_lines_are_counted_across_parts(lakekey, kind, end):
    count = 90_000
    form = "{},{},a,b" if kind == "csv" else '{{"k":{},"v":"{}"}}'
    rows = ["k,v,x,y"] * (kind == "csv") + [form.format(n, "v" * 100) for n in range(count)]
    rows += [form.format(count - 1, "again"), ""]
    rows.insert(500, "")
    (lakekey.folder / f"t.{kind}").write_text(end.join(rows), newline="")
    for flags in ([], [PLAIN], ["--memory-limit=80MB"]):
        printed = lakekey("check", f"t.{kind}", "--key=k", *flags, status=1).stdout
        assert f"line {len(rows) - 2}, line {len(rows) - 1}" in printed
