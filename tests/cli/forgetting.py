"""Searches every byte and every decoded file of a folder, and makes lakes to erase from."""

import contextlib
import gzip
import io
from urllib.parse import unquote

import fastavro
import pyarrow as pa
import pyarrow.parquet as pq

#: It sorts last, so it is the maximum in the statistics of any file that has it.
KEY = "zed@example.com"
#: In every value of the rows that are to go, and in no other.
MARK = "zed"


def decoded(content):
    if content.startswith(b"\x1f\x8b"):
        return gzip.decompress(content).decode()
    if content.startswith(b"Obj\x01"):
        with contextlib.suppress(EOFError, ValueError):
            return repr(list(fastavro.reader(io.BytesIO(content))))
    if content.startswith(b"PAR1") and content.endswith(b"PAR1") and len(content) > 4:
        file = pq.ParquetFile(pa.BufferReader(content))
        texts = [field.name for field in file.schema_arrow if field.type == pa.string()]
        table = pq.ParquetFile(pa.BufferReader(content), read_dictionary=texts).read()
        dictionaries = [chunk.dictionary for name in texts for chunk in table[name].chunks]
        return repr((table.to_pylist(), [each.to_pylist() for each in dictionaries]))
    return ""


def has(content, marks):
    text = decoded(content)
    return any(mark.encode() in content or mark in text for mark in marks)


def holders(folder, marks=(f"{MARK}@", f"{MARK}%", f"{MARK}-")):
    """The files and folders that have one of the marks in their name or their content."""
    return sorted(
        str(path.relative_to(folder))
        for path in folder.rglob("*")
        if any(mark in unquote(path.name) for mark in marks)
        or (path.is_file() and has(path.read_bytes(), marks))
    )


def send(lakekey, command, table, text, *flags, **options):
    """Gives a command CSV lines, which are parted by spaces here, and leaves no source file."""
    lines = "".join(f"{line}\n" for line in text.split())
    source = ("-", "-o", table) if command == "cat" else (table, "-")
    return lakekey.json(command, *source, "--input-format=csv", *flags, input=lines, **options)


def forget(lakekey, table, *args, status=0):
    return lakekey.json("forget", table, "--apply", *args, status=status)


def kinds(report):
    return sorted((each["kind"], each["found"]) for each in report["remaining"])


def make_shop(lakekey, *properties):
    """Customers that cdc keeps, their orders, the orders' lines, and two quarantines."""
    events = ("--key=email", "--sequence-by=seq", "--scd=1", "--ignore-null-updates")
    rejects = ("--quarantine", "rejects")
    first = f"email,name,seq {KEY},zed-one,1 amy@example.com,Amy,1 {KEY},zed-late, bo@x.org,Bo,"
    send(lakekey, "cdc", "customers", first, *events, *rejects, *properties)
    send(lakekey, "cdc", "customers", f"email,name,seq {KEY},zed-two,2 {KEY},zed-3,3,4", *rejects)
    orders = f"id,email,note 1,{KEY},zed-a 2,amy@example.com,b 3,{KEY},zed-c 4,{KEY},d"
    send(lakekey, "merge", "orders", orders, "--key=id", *properties)
    send(lakekey, "merge", "lines", "id,order_id,item 1,1,zed-x 2,2,y 3,3,zed-z 4,4,w", "--key=id")
    # Order 3 is only in the history, and order 4 is Amy's now.
    send(lakekey, "merge", "lines", "id 3", "--delete-when=true")
    send(lakekey, "merge", "orders", "id 3", "--delete-when=true")
    send(lakekey, "merge", "orders", "id,email,note 4,amy@example.com,d")
    lakekey("key", "add", "orders", "--references", "email=customers(email)")
    lakekey("key", "add", "lines", "--references", "order_id=orders(id)")
    twice = "id,order_id,item 1,1,zed-loser 1,1,zed-x 2,2,loser 2,2,y"
    send(lakekey, "merge", "lines", twice, "--ties=last", "--quarantine", "losers")


SHOP_AFTER = {
    "customers": ("*", [("amy@example.com", "Amy", 1)]),
    "orders": ("*", [(2, "amy@example.com", "b"), (4, "amy@example.com", "d")]),
    "lines": ("*", [(2, 2, "y"), (4, 4, "w")]),
    "rejects": ("email", [("bo@x.org",)]),
    "losers": ("item", [("loser",)]),
}
