import pytest

from spanwarden.redaction.stacks import keep_frames
from spanwarden.redaction.statements import mask_statement
from spanwarden.redaction.urls import mask_url


@pytest.mark.parametrize(
    ("url", "masked"),
    [
        ("https://shop/orders/7", "https://shop/orders/7"),
        ("https://me:p@ss@shop/a@b", "https://REDACTED:REDACTED@shop/REDACTED"),
        ("/find?q=secret&page=2#secret", "/find?q=REDACTED&page=REDACTED#REDACTED"),
        ("/find?secret", "/find?REDACTED"),
        ("/find?c2VjcmV0cw==", "/find?REDACTED"),
        ("/find?q=a & my secret=1", "/find?q=REDACTED&REDACTED"),
        ("data:text/plain,secret", "data:REDACTED"),
    ],
)
def test_urls(url, masked):
    assert mask_url(url) == masked == mask_url(masked)


@pytest.mark.parametrize(
    ("system", "statement", "masked"),
    [
        ("", "SELECT a1 FROM t WHERE b = 'it''s' AND c > 1.5e3", "SELECT a1 FROM t WHERE b = ? AND c > ?"),
        (
            "",
            "SELECT * FROM t WHERE a = $1 AND b = :2 AND c = %s",
            "SELECT * FROM t WHERE a = $1 AND b = :2 AND c = %s",
        ),
        ("sqlite", 'SELECT "t"."a" FROM "t" WHERE a = "secret"', 'SELECT "t"."a" FROM "t" WHERE a = ?'),
        ("postgresql", 'SELECT "a" FROM t WHERE b = $x$ it is $x$', 'SELECT "a" FROM t WHERE b = ?'),
        ("mysql", "/* secret */ UPDATE `t` SET a = 0xFF -- secret", "? UPDATE `t` SET a = ? ?"),
        ("", r"INSERT INTO t VALUES ('C:\', 'my secret')", "INSERT INTO t VALUES (?"),
        ("", "SELECT 1 WHERE name = 'O'Brien secret'", "SELECT ? WHERE name = ?"),
        ("redis", "SET session secret", "SET ? ?"),
        ("", "HSET user secret", "HSET ? ?"),
        ("mongodb", '{"find": "secret", "limit": 5}', '{"find": ?, "limit": ?}'),
        ("mongodb", "find {'name': 'secret'}", "find {'name': ?}"),
        ("neo4j", "MATCH (n {name:'secret', pin:1234}) RETURN n", "MATCH (n {name:?, pin:?}) RETURN n"),
    ],
)
def test_statements(system, statement, masked):
    assert mask_statement(statement, system) == masked == mask_statement(masked, system)


@pytest.mark.parametrize(
    ("stack", "frames"),
    [
        (
            '  + Exception Group Traceback:\n  |   File "a.py", line 1, in <module>\r\n  |     f("secret")',
            '  File "a.py", line 1, in <module>',
        ),
        (
            "Error: secret\n  at 10:30:45\n  at my secret (shop)\n"
            "    at async A.b (file:///a.js:1:2)\n    at /b.js:3:4",
            "    at async A.b (file:///a.js:1:2)\n    at /b.js:3:4",
        ),
        (
            "a.E: secret\n\tat a.B.c(B.java:12) ~[x.jar]\nCaused by: secret\n\tat a.B.d(Native Method)",
            "\tat a.B.c(B.java:12)\n\tat a.B.d(Native Method)",
        ),
        ("E: secret\n   at A.B.C(String name) in /src/B.cs:line 4", "   at A.B.C() in /src/B.cs:line 4"),
        (
            "panic: secret\nmain.(*T).run(0xc0, {0x1, 0x2})\n\t/src/main.go:9 +0x1d",
            "main.(*T).run()\n\t/src/main.go:9",
        ),
        (
            "a.rb:3:in 'Shop#pay': secret (E)\n\tfrom a.rb:9:in '<main>'",
            "a.rb:3:in 'Shop#pay'\n\tfrom a.rb:9:in '<main>'",
        ),
        ("#0 /a.php(3): Shop->pay('secret')", "#0 /a.php(3): Shop->pay"),
    ],
)
def test_stack_traces(stack, frames):
    assert keep_frames(stack.encode(), b"") == frames.encode() == keep_frames(frames.encode(), b"")


def test_a_traceback_pasted_into_the_message_is_no_part_of_the_stack():
    message = b'help me with\n  File "secret.py", line 1, in plan'
    frame = b'  File "app.py", line 2, in ask'
    assert keep_frames(frame + b"\nValueError: " + message, message) == frame
