import subprocess

import pytest
from deltalake import DeltaTable, write_deltalake
from pg_comparison import comparing
from shop_servers import opened

from tools.serving import serving

FILES = {
    "countries.csv": "country_id,country\n1,Chile\n2,Peru\n",
    "sales.csv": "sale_id,country_id,person_id,amount\n1,1,1,6000\n2,1,2,4000\n3,2,,500\n",
    "people.csv": "person_id,name,pin\n1,Ada,s3cret\n2,Bo,s3cret\n",
    "lines.csv": "sale_id,Line No,note\n1,1,a\n1,2,b\n,1,c\n",
    "lake/rates.csv": "day,rate\n2026-01-02,1.5\n",
    "lake/hr/2026/pay roll.csv": "person_id,pay\n1,7\n",
}
COMMANDS = [
    *(f"cat {name}.csv -o lake/{name}".split() for name in ("countries", "sales", "people")),
    ["cat", "lines.csv", "-o", "lake/shop/lines"],
    ["key", "add", "lake/countries", "--key", "country_id"],
    ["key", "add", "lake/people", "--key", "person_id"],
    ["key", "add", "lake/sales", "--key", "sale_id"],
    ["key", "add", "lake/sales", "--references", "person_id=lake/people(person_id)"],
    ["key", "add", "lake/sales", "--references", "country_id=lake/countries(country_id)"],
    ["key", "add", "lake/shop/lines", "--key", 'sale_id,"Line No"', "--allow-null"],
    ["key", "add", "lake/shop/lines", "--references", "sale_id=lake/sales(sale_id)"],
]


def contents(folder):
    return {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")}


@pytest.fixture(scope="session")
def lake(lakekey_binary, tmp_path_factory):
    """Chile has been appended twice, so the key of countries is false. No test may change it."""
    lake = tmp_path_factory.mktemp("serve") / "lake"
    (lake / "hr/2026").mkdir(parents=True)
    for name, text in FILES.items():
        (lake.parent / name).write_text(text)
    for command in COMMANDS:
        subprocess.run([lakekey_binary, *command, "-q"], cwd=lake.parent, check=True)
    chile = DeltaTable(lake / "countries").to_pyarrow_table().slice(0, 1)
    write_deltalake(lake / "countries", chile, mode="append")
    (lake / "linked.csv").symlink_to(lake.parent / "people.csv")
    before = contents(lake.parent)
    yield lake
    assert contents(lake.parent) == before


@pytest.fixture(scope="session")
def server(lakekey_binary, lake):
    with serving(lakekey_binary, lake) as endpoint:
        yield endpoint


@pytest.fixture(scope="session")
def shop(lakekey_binary, postgres, tmp_path_factory):
    with opened(lakekey_binary, tmp_path_factory.mktemp("shop"), postgres) as servers:
        yield servers


@pytest.fixture(scope="module")
def both(lakekey_binary, postgres, tmp_path_factory):
    """`serve` and PostgreSQL, each with the tables of awkward values."""
    lake = tmp_path_factory.mktemp("both")
    with postgres.connect() as judge, comparing(lakekey_binary, lake, judge) as comparison:
        yield comparison


@pytest.fixture
def serve(lakekey_binary, lake):
    """Starts a server with flags of its own."""
    return lambda *flags: serving(lakekey_binary, lake, *flags)


@pytest.fixture
def db(server):
    with server.connect() as connection:
        yield connection


@pytest.fixture
def doubled():
    return """SELECT c.country, sum(s.amount) AS total
              FROM sales s JOIN countries c ON s.country_id = c.country_id GROUP BY 1 ORDER BY 1"""
