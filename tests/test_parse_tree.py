"""Only one file may know the JSON of DuckDB's parse tree, which changes between its versions."""

import re
from pathlib import Path

SOURCE = Path(__file__).parents[1] / "src"
OWNER = SOURCE / "sql/duckdb/parser.cc"


def literals(path):
    return set(re.findall(r'"((?:[^"\\\n]|\\.)*)"', path.read_text()))


def test_no_other_file_spells_a_member_or_a_tag():
    words = {word for text in literals(OWNER) for word in text.split("/")}
    shape = {word for word in words if re.fullmatch(r"[A-Za-z]+(_[A-Za-z]+)+", word)}
    assert {"select_list", "COLUMN_REF", "json_serialize_sql"} <= shape
    shape -= {"catalog_name", "schema_name", "table_name"}  # Catalogs have these members too.
    found = {
        f"{path.relative_to(SOURCE)}: {text}"
        for path in [*SOURCE.rglob("*.h"), *SOURCE.rglob("*.cc")]
        if path != OWNER
        for text in literals(path)
        if shape.intersection(text.split("/")) or re.search("json_(de)?serialize_sql", text)
    }
    assert not found


def test_code_that_reads_queries_uses_no_json():
    """So it cannot spell the members that are one common word either, such as "class"."""
    users = [
        path.relative_to(SOURCE)
        for path in [*SOURCE.rglob("*.h"), *SOURCE.rglob("*.cc")]
        if path != OWNER
        and re.search(r"\bNodeKind\b|sql/duckdb/(tree|parser)\.h", text := path.read_text())
        and re.search(r"nlohmann|simdjson|\.unparsed\b", text)
    ]
    assert not users
