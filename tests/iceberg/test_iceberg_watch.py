"""What an idle namespace costs a watcher."""

import pyarrow as pa


def test_an_idle_table_costs_one_request(lakekey, ice, front):
    names = ["child", "parent", "undeclared"]
    for name in names:
        ice.create(name, pa.table({"id": [1]}))
    lakekey("key", "add", ice / "child", "--key", "id", "--references", f"id={ice / 'parent'}(id)")
    lakekey("watch", ice.url, "--once")
    front.requests.clear()
    assert lakekey.json("watch", ice.url, "--once")["tables"] == 3
    paths = [request.path.split("?")[0] for request in front.requests]
    assert [sum(path.endswith(f"/tables/{name}") for path in paths) for name in names] == [1] * 3
    assert {request.method for request in front.requests} <= {"GET", "HEAD"}
