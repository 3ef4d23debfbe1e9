"""Change events for the table `t`, as a few lines of CSV."""

import csv

from delta_tables import refused
from merging import counts

RULE = ("--key", "k", "--sequence-by", "s")
DELETES = ("--delete-when", "x IS NULL")
FROM_STDIN = ("cdc", "t", "-", "--input-format", "csv")


def apply(lakekey, events, *flags, header="k,s,x"):
    """`events` are separated by spaces. Returns the counts that are not zero."""
    text = "\n".join([header, *events.split(), ""])
    return counts(lakekey.json(*FROM_STDIN, *flags, input=text))


def start(lakekey, *flags, events="1,5,a 2,5,b 3,5,c"):
    apply(lakekey, events, *RULE, *flags)
    return lakekey.folder / "t"


def refuses(lakekey, events, *flags, status, header="k,s,x"):
    (lakekey.folder / "batch.csv").write_text("\n".join([header, *events.split(), ""]))
    return refused(lakekey, "cdc", "t", "batch.csv", *flags, status=status)


def current(lakekey):
    """The k and x of each current row, written as events are."""
    found = csv.DictReader(lakekey("cat", "t").stdout.splitlines())
    return " ".join(sorted(f"{row['k']},{row['x']}" for row in found if not row.get("__END_AT")))
