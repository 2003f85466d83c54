import json
import random
from functools import cache

import pytest

from spanwarden.config import Config
from spanwarden.redaction.detect.kinds import KINDS
from spanwarden.redaction.limits import Limits
from spanwarden.redaction.policy import Allow
from tests.redaction.support import CHAT, only, redact, surviving
from tests.support.builders import log, logs, plain, span, traces

EVERYTHING = (Allow(("all",), detect=KINDS),)
INPUT = "gen_ai.input.messages"
KEY = "sk-proj-" + "Ab3dEf6hIj9k" * 3
PRIVATE_KEY = "-----BEGIN RSA PRIVATE KEY-----\nMIIEow+/abc\nxyz=\n-----END RSA PRIVATE KEY-----"
TYPED = {
    "email": [
        *("ann@example.com", "josé.garcía@example.com", "o'brien+tag@mail.example.co.uk", "иван@пример.рф"),
        "ann@例え.jp",
        *("ANN_1@EXAMPLE.ORG", "ann%40example.com", "ann [at] example [dot] com", "müller@bücher.de"),
    ],
    "card": [
        *("4111111111111111", "4111 1111 1111 1111", "4111-1111-1111-1111", "4111.1111.1111.1111"),
        *(
            "3782 822463 10005",
            "3056 930902 5904",
            "5555\xa05555\xa05555\xa04444",
            "6011 - 1111 - 1111 - 1117",
        ),
        "4111\u20111111\u20111111\u20111111",
    ],
    "iban": [
        *("DE89370400440532013000", "DE89 3704 0044 0532 0130 00", "gb82 west 1234 5698 7654 32"),
        *("FR14-2004-1010-0505-0001-3M02-606", "NO93 8601 1117 947", "NL91ABNA0417164300"),
    ],
    "phone": [
        *("+14155552671", "+1 (415) 555-2671", "(415) 555-2671", "415-555-2671", "415.555.2671 ext. 12"),
        *("1-800-555-0199", "+44 (0)20 7946 0958", "020 7946 0958", "06 12 34 56 78", "030/12345678"),
        *(
            "(+49) 151 23456789",
            "0049 151 23456789",
            "+91 98765 43210",
            "+55 (11) 91234-5678",
            "090-1234-5678",
        ),
        "415\u2011555\u20112671",
    ],
    "ssn": ["078-05-1120", "078 05 1120", "078.05.1120"],
    "ip": [
        "203.0.113.7",
        "8.8.8.8",
        "64a:1:2:3:4:5:6:7",
        "2001:db8::8a2e:370:7334",
        "2001:0db8:85a3:0000:0000:8a2e:0370:7334",
    ],
    "secret": [KEY, "AKIA" + "A1" * 8, "ghp_" + "a1B2" * 9, "tvly-" + "a1B2" * 8, PRIVATE_KEY],
}
EXAMPLES = [(kind, value) for kind, values in TYPED.items() for value in values]
HARMLESS = [
    *("0.4111111111111111", "4111111111111111.5", "-122.4194155", "4111111111111112", "1716239022123"),
    *("1716239022", "1716239022123456789", "2024-05-15", "2024-05-15T10:30:00.123456+02:00", "15.05.2024"),
    *("05/15/2024 10:30", "call me on 2024-05-15", "550e8400-e29b-41d4-a716-675984103431", "order_4421486"),
    *("order 12345678", "I called about order 12345678", "$1,234,567.89", "1 250 000", "978-3-16-148410-0"),
    *(
        "version 1.2.3.4",
        "Chrome/120.0.0.0",
        "1.2.3.4.5",
        "10:30:00",
        "a[100::2]",
        "std::vector",
        "999.1.1.1",
    ),
    *(
        "logo@2x.png",
        "react@18.2.0",
        "@ann",
        "DE89370400440532013001",
        "1e+5555555555",
        "2019 2020 2021 2022",
    ),
    *(
        "max_tokens: 100",
        "the password is wrong",
        "task_management_overview_page",
        "12345-6789",
        "402-1234567-1234567",
    ),
    *("tool_call_id: 12345678", "postgres://REDACTED:REDACTED@db.example.com/app", "00:1A:2B:3C:4D:5E"),
]


@cache
def detecting(kinds):
    return Limits(kinds=kinds)


def detect(value, kinds=KINDS):
    return detecting(kinds).apply(value)


def nested(text, depth, **options):
    for _ in range(depth):
        text = json.dumps({"content": text, "n": 1.5}, **options)
    return text


def innermost(text, depth):
    for _ in range(depth):
        text = json.loads(text)["content"]
    return text


@pytest.mark.parametrize(("kind", "value"), EXAMPLES)
def test_each_way_of_typing_is_found_in_text_and_in_json(kind, value):
    for form in ("{}", "It is {}.", "a:\n{}\nb", "\u201c{}\u201d", '("{}")', "号码{}。", "C:\\ {}, ok"):
        for depth in range(4):
            for escaped in (True, False):
                masked = detect(nested(form.format(value), depth, ensure_ascii=escaped))
                assert innermost(masked, depth) == form.format(f"[{kind}]"), (form, depth, escaped)


@pytest.mark.parametrize("text", HARMLESS)
def test_what_only_looks_like_personal_data_stays(text):
    for depth in range(3):
        assert detect(nested(f"see\n{text} now", depth)) == nested(f"see\n{text} now", depth)


@pytest.mark.parametrize(
    ("text", "masked"),
    [
        ("4111 1111 1111 1111 12/27 123", "[card] 12/27 123"),
        ("2024-05-15 415-555-2671 212-555-0100", "2024-05-15 [phone] [phone]"),
        ("call me on 5550 1234, my SSN is 078051120", "call me on [phone], my SSN is [ssn]"),
        ("Tel+14155552671, my number is 07700900123", "Tel[phone], my number is [phone]"),
        ("10.0.0.1:8080 and 10.0.0.0/24", "[ip]:8080 and [ip]/24"),
        ("?to=%2B14155552671&c=4111%201111%201111%201111", "?to=[phone]&c=[card]"),
        ("My password is hunter2.", "My password is [secret]."),
        ("export API_KEY=abc123 # mine", "export API_KEY=[secret] # mine"),
        ("Authorization: Bearer abc.def.ghi", "Authorization: Bearer [secret]"),
        ('{"card": 4111111111111111, "f": 0.25}', '{"card": "[card]", "f": 0.25}'),
        ('{"a": "{\\"homePhone\\": 4155552671}"}', '{"a": "{\\"homePhone\\": \\"[phone]\\"}"}'),
        (
            '{"phone_number": "4155552671", "id": "4155552671"}',
            '{"phone_number": "[phone]", "id": "4155552671"}',
        ),
        ('{"phone": "\\u002B14155552671"}', '{"phone": "[phone]"}'),
        ('{"password": 4711}', '{"password": "[secret]"}'),
        ('{"password": "a\\"b c"}', '{"password": "[secret]"}'),
        (
            '{"content":"Enter your password:","role":"user"}',
            '{"content":"Enter your password:","role":"user"}',
        ),
        ('[{"content": "key\\n' + KEY, '[{"content": "key\\n[secret]'),
    ],
)
def test_what_stands_around_a_match(text, masked):
    assert detect(text) == masked
    assert detect(masked) is masked


def test_a_number_is_found_wherever_it_starts():
    for before in range(18):
        for filler in (" ", ":", "/", "°"):
            assert (
                detect(filler * before + "8.8.8.8" + " " * before) == filler * before + "[ip]" + " " * before
            )


def test_only_the_listed_kinds_are_masked():
    assert (
        detect("ann@example.com 8.8.8.8 4111111111111111", ("ip",)) == "ann@example.com [ip] 4111111111111111"
    )


def test_a_cut_never_splits_a_marker_or_bares_part_of_a_card():
    for length in range(16, 40):
        cut = Limits((), length, KINDS).apply("The card that I own: 4111 1111 1111 1111, thanks a lot")
        assert "1" not in cut
        assert cut.count("[") == cut.count("]")


def test_a_pattern_does_not_hide_a_card_from_its_checksum():
    limits = Limits(("1111$", "4111"), None, KINDS)
    assert limits.apply("4111 1111 1111 1111 x 1111") == "[card] x [masked]"


def test_an_attributes_key_is_a_cue():
    sent = {"acme.customer.phone": 4155552671, "acme.order": "4155552671", "acme.list": ["ann@example.com"]}
    kept = {"acme.customer.phone": "[phone]", "acme.order": "4155552671", "acme.list": ["[email]"]}
    assert surviving(sent, allow=EVERYTHING) == kept


def test_log_bodies_and_status_messages_are_masked():
    for body, masked in [("to ann@example.com", "to [email]"), ({"ip": "8.8.8.8"}, {"ip": "[ip]"})]:
        assert plain(only(redact(logs(log(body)), allow=EVERYTHING)).body) == masked
    failed = span("chat", status={"code": 2, "message": "no user ann@example.com"})
    assert only(redact(traces(failed), allow=EVERYTHING)).status.message == "no user [email]"


def test_a_misspelt_kind_is_refused():
    with pytest.raises(ValueError, match="email"):
        Config.model_validate({"redaction": {"allow": [{"content": "all", "detect": ["emial"]}]}})


def test_a_sidecar_counts_matches_by_kind(start_sidecar):
    sidecar = start_sidecar(redaction={"allow": [{"content": "input_messages", "detect": "all"}]})
    text = nested(f"a@example.com b@example.com {KEY}", 1)
    assert sidecar.send(traces(span("chat", CHAT | {INPUT: text}))).ok
    counts = {each.labels["kind"]: each.value for each in sidecar.samples("spanwarden_detections_total")}
    assert counts == {"email": 2, "secret": 1}


def random_value(rng, depth=0):
    pieces = (
        [value for _, value in EXAMPLES] + HARMLESS + ["phone", "password: ", "token=", "Authorization: "] * 9
    )
    if depth > 2 or rng.random() < 0.4:
        glue = ["", " ", "\n", '"', "\\", "é", ":", "/", "-", ", ", "'", "http://a/", "?k="]
        return "".join(rng.choice(pieces) + rng.choice(glue) for _ in range(rng.randrange(4)))
    keys = rng.sample(["a", "phone", "password", "user.id", "ann@example.com"], 2)
    value = {key: rng.choice([random_value(rng, depth + 1), [4111111111111111], 4155552671]) for key in keys}
    return rng.choice([value, json.dumps(value), json.dumps(value, ensure_ascii=False, indent=1)])


def test_json_stays_valid_and_a_second_pass_changes_nothing():
    for seed in range(400):
        rng = random.Random(seed)
        entry = Allow(
            ("all",),
            detect=rng.choice([KINDS, tuple(rng.sample(KINDS, 3))]),
            mask=rng.choice([(), (), (r"\d{4}",), ("ph|ab", r'"a":\s*\d+')]),
            max_length=rng.choice([None, rng.randrange(16, 200)]),
        )
        policy = {"allow": (entry,), "pseudonymize": rng.choice([(), ("user.id",)])}
        sent = {INPUT: json.dumps([random_value(rng)]), "acme.note": random_value(rng), "user.id": "dana"}
        once = redact(logs(log(random_value(rng), sent)), **policy)
        json.loads(plain(only(once).attributes)[INPUT])
        assert redact(once, **policy) == once, seed
