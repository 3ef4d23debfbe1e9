"""The guard's rule on queries as analysts and BI tools write them, its ways out, and its cost."""

import re
from pathlib import Path

import pytest
from querying import agrees, answer, plain_duckdb, refusal, results, verdict, write

CORPUS = re.findall(
    r"\n-- (silent|warned|refused): ([^\n]*)\n(.*?);\n",
    Path(__file__).with_name("guard_corpus.sql").read_text(),
    re.DOTALL,
)
FAN = "orders o JOIN lines l USING (order_id)"
CHASM = f"{FAN} LEFT JOIN refunds r USING (order_id)"
SOLD = "lines l JOIN products p USING (product_id)"


@pytest.fixture(autouse=True)
def shop(lakekey):
    write(
        lakekey,
        customers="id,name,age 1,Ada,30 2,Bo,50 3,Cy,70",
        customer_history="""customer_id,tier,valid_from,valid_to
            1,basic,2023-01-01,2024-02-01 1,gold,2024-02-01, 2,basic,2023-01-01,""",
        owners="customer_id,owner,share 1,x,0.5 1,y,0.5 2,x,1",
        orders="""order_id,customer_id,ordered,status,total,shipping
            1,1,2024-01-10,paid,100,5 2,1,2024-02-10,paid,50,0 3,2,2024-03-10,open,30,2""",
        lines="""order_id,line_no,product_id,qty,price
            1,1,1,1,60 1,2,2,4,10 2,1,1,1,40 2,2,3,2,5 3,1,2,3,10""",
        refunds="refund_id,order_id,amount,refunded 1,1,10,2024-01-20 2,1,10,2024-01-25",
        tags="order_id,tag 1,gift 1,rush 2,gift",
        products="product_id,name,cost 1,tea,20 2,milk,3 3,salt,1",
        parts="parent,child,n 1,2,2 1,3,1 2,3,4",
        rates="status,rate paid,0.1 paid,0.2 open,0.3",
        subscriptions="""subscription_id,customer_id,started,ended,mrr
            1,1,2024-01-01,2024-06-01,10 2,2,2024-02-01,2024-04-01,20""",
        # These three repeat their keys.
        dim_product="""product_id,price,updated_at
            1,100,2024-01-01 1,110,2024-02-01 2,10,2024-01-01 3,5,2024-01-01""",
        payments="payment_id,order_id,amount 1,1,60 1,1,60 2,1,40 3,2,50",
        dirty_lines="order_id,line_no,product_id,qty 1,1,1,1 1,1,1,1 1,2,2,4 2,1,1,1",
    )


def test_verdicts(lakekey):
    assert len(CORPUS) > 100
    found = results(lakekey, [sql for _, _, sql in CORPUS], "--on-fanout", "warn")
    wrong = {
        title: result["warnings"]
        for (expected, title, _), result in zip(CORPUS, found, strict=True)
        if verdict(result) != expected or re.search("analysed|failed", str(result["warnings"]))
    }
    assert wrong == {}


def test_a_refusal_says_which_grain_it_assumed_and_the_comment_works(lakekey):
    text = refusal(lakekey, f"SELECT sum(p.cost) FROM {SOLD}")
    assert "the grain is taken to be a row of products p" in text
    stated = re.search(r"write (sum.*)", text)[1]
    assert answer(lakekey, f"SELECT {stated} FROM {SOLD}", "--strict") == [[47]]


def test_a_grain_comment_survives_views_and_the_databricks_dialect(lakekey):
    # The second l has another alias in the translation.
    script = f"""CREATE VIEW v AS SELECT (SELECT max(qty) FROM lines l) AS m, t FROM (
                   SELECT sum(p.cost /* grain: l */) AS t FROM {SOLD}) AS s;
                 SELECT t FROM v"""
    for dialect in ("duckdb", "databricks"):
        assert answer(lakekey, script, "--dialect", dialect) == [[47]]
        refusal(lakekey, script.replace("grain", "note"), "--dialect", dialect)


def test_a_grain_comment_must_name_a_table(lakekey):
    error = lakekey("sql", f"SELECT sum(cost /* grain: x */) FROM {SOLD}", status=2).stderr
    assert "names x" in error
    assert "l, p" in error


FIXES = {
    f"SELECT sum(total), sum(qty) FROM {FAN}": [[180, 11]],
    f"SELECT sum(total), sum(qty), sum(amount) FROM {CHASM}": [[180, 11, 20]],
    f"SELECT sum(total - coalesce(amount, 0)) FROM {CHASM}": [[160]],
    f"SELECT sum(2 * net) FROM (SELECT qty * price + shipping AS net FROM {CHASM})": [[374]],
    f"SELECT avg(total), count(o.order_id), median(total) FROM {FAN}": [[60, 3, 50]],
    f"SELECT count(* /* grain: o */), sum(total) FILTER (qty > 1) FROM {CHASM}": [[3, 180]],
    f"SELECT sum(qty * cost) FROM {CHASM} JOIN products USING (product_id)": [[63]],
    f"SELECT status FROM {FAN} GROUP BY 1 HAVING sum(total) = 150": [["paid"]],
    f"SELECT DISTINCT sum(total) OVER () FROM {FAN}": [[180]],
    f"SELECT max(t) FROM (SELECT sum(total) AS t FROM {FAN} GROUP BY status)": [[150]],
    f"SELECT sum(total) FROM {FAN} WHERE total > 999 OR qty = 0 OR order_id = 1": [[100]],
    "SELECT sum(t) FROM (SELECT sum(total) OVER (PARTITION BY status) AS t FROM orders)": [[180]],
    """SELECT tag, sum(total) FROM orders JOIN tags USING (order_id)
       GROUP BY ROLLUP (tag) ORDER BY 1""": [["gift", 150], ["rush", 100], [None, 150]],
    """SELECT sum(total) FROM (FROM orders WHERE total > 60 UNION ALL FROM orders WHERE total <= 60)
       JOIN lines USING (order_id)""": [[180]],
    f"SELECT sum(coalesce(amount, 0)) FROM {CHASM} GROUP BY status ORDER BY 1": [[0], [20]],
    "SELECT sum(amount) FROM payments": [[150]],
}


def test_fix_counts_each_value_once(lakekey):
    found = results(lakekey, FIXES, "--on-fanout", "fix", "--strict")
    assert {sql: result["rows"] for sql, result in zip(FIXES, found, strict=True)} == FIXES
    assert all(result["warnings"] for result in found)


def test_explain_shows_fixed_sql_that_gives_the_same_rows(lakekey):
    queries = list(FIXES)[:-1]
    explained = results(lakekey, queries, "--on-fanout", "fix", "--explain")
    fixed = [result["fixed_sql"] for result in explained]
    assert [result["rows"] for result in results(lakekey, fixed, "--on-fanout", "warn")] == [
        FIXES[sql] for sql in queries
    ]
    assert fixed[0] in lakekey("sql", queries[0], "--on-fanout", "fix", "--explain").stdout


@pytest.mark.parametrize(
    "sql",
    [
        "SELECT sum(qty * p.price) FROM lines JOIN dim_product p USING (product_id)",
        "SELECT tier, sum(total) FROM orders JOIN customer_history USING (customer_id) GROUP BY 1",
        "SELECT sum(t) FROM (SELECT sum(total) AS t FROM orders GROUP BY ROLLUP (status))",
        "SELECT sum(t) FROM (SELECT sum(total) OVER (ORDER BY ordered) AS t FROM orders)",
        f"SELECT sum(greatest(total - amount, 0)) FROM {CHASM}",
    ],
)
def test_fix_does_not_guess(lakekey, sql):
    assert "no declared rule fixes that" in refusal(lakekey, sql, "--on-fanout", "fix")


def test_rows_are_counted_only_where_unique_columns_do_not_settle_it(lakekey):
    star = " ".join(f"LEFT JOIN products p{i} ON p{i}.product_id = l.product_id" for i in range(25))
    facts = """SELECT order_id, 'sold' AS kind, sum(qty) AS n FROM lines GROUP BY 1
               UNION ALL SELECT order_id, 'back', sum(amount) FROM refunds GROUP BY 1"""
    by_tag = "SELECT tag, sum(total) AS t FROM orders JOIN tags USING (order_id) GROUP BY 1"
    uses = " ".join(f"JOIN w w{i} USING (tag)" for i in range(10))
    once = f"SELECT sum(total) FROM {FAN} WHERE line_no < 2"
    probes = [
        (f"SELECT count(*), sum(qty * p7.cost), avg(p9.cost) FROM {FAN} {star}", 0),
        (
            f"""WITH f AS ({facts}) SELECT sum(a.n - b.n) FROM f a JOIN f b USING (order_id)
                WHERE a.kind = 'sold' AND b.kind = 'back'""",
            0,
        ),
        (f"WITH w AS ({by_tag.replace('tags', '(FROM tags WHERE true)')}) FROM w {uses}", 0),
        (f"WITH w AS ({by_tag.replace('tag,', 'upper(tag) AS tag,')}) FROM w {uses}", 1),
        (once, 1),
        (once, 0),
    ]
    found = results(lakekey, [sql for sql, _ in probes], "--strict")
    assert [result["probes"] for result in found] == [count for _, count in probes]
    db = plain_duckdb(lakekey.folder)
    assert all(agrees(result, db, sql) for result, (sql, _) in zip(found, probes, strict=True))
