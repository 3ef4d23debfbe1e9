"""What the tests of writes to managed tables share."""

import json
import subprocess
import time

from bench.proxy import Loss, Reply

CSV = ("-", "--input-format", "csv")


def merge(lakekey, table, csv, *flags, **options):
    return lakekey.json("merge", table, *CSV, "--key", "id", *flags, input=csv, **options)


def ids(lakekey, table):
    return sorted(int(line.split(",")[0]) for line in lakekey("cat", table).stdout.split()[1:])


def load(schema, table="t"):
    """What the catalog knows of it."""
    return schema.server.send("GET", f"delta/v1/catalogs/main/schemas/{schema.name}/tables/{table}")


def columns(schema, table="t"):
    return [(f["name"], f["type"]) for f in load(schema, table)["metadata"]["columns"]["fields"]]


def ratifies(request):
    return b'"add-commit"' in request.body


def reports_publishing(request):
    return b'"set-latest-backfilled-version"' in request.body


def names_a_table(request):
    return request.method == "POST" and request.path.endswith("/tables")


def forward(gateway, request):
    """Lets the request land, for a meddler that then gives another reply."""
    path = request.path.partition("unity-catalog/")[2]
    gateway.catalog.send(request.method, path, json.loads(request.body))


def killed(lakekey, proxies, is_chosen, lands, *command, input):
    """Kills a command at the first chosen request. Returns whether there was one."""
    hits = []

    def meddle(request):
        if hits or not is_chosen(request):
            return None
        hits.append(request)
        process.kill()
        return Loss.WHOLE_REPLY if lands else Reply(503)

    for proxy in proxies:
        proxy.meddle = meddle
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    process = subprocess.Popen(lakekey.command(*command), cwd=lakekey.folder, text=True, **pipes)
    _, said = process.communicate(input, timeout=120)
    assert hits or process.returncode == 0, said
    # The proxy empties a request's body once the server has answered it.
    while hits and hits[0].body:
        time.sleep(0.01)
    for proxy in proxies:
        proxy.meddle = lambda _: None
    return bool(hits)
