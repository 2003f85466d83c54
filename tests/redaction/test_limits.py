import json
import random

import pytest

from spanwarden.config import ConfigError, load_config
from spanwarden.redaction.limits import Limits
from spanwarden.redaction.policy import Allow
from tests.redaction.support import CHAT, only, redact, surviving, tally_of
from tests.support.builders import log, logs, plain, span, traces

CARD = r"\b\d{16}\b"
EMAIL = r"\S+@\S+"
INPUT = "gen_ai.input.messages"


def allowed(value, **limits):
    return surviving(CHAT | {INPUT: value}, allow=(Allow(("all",), **limits),)).get(INPUT)


def message(text):
    return {"role": "assistant", "parts": [{"type": "tool_call_response", "content": text}]}


@pytest.mark.parametrize(
    ("text", "patterns", "masked"),
    [
        ("pay 4111111111111111 now", [CARD], "pay [masked] now"),
        ("née José a@b.c é", [EMAIL, "José"], "née [masked] [masked] é"),
        ("4111111111111111", [r"\d{3}", CARD], "[masked]"),
        ("abc", ["x*"], "abc"),
        ("top secret", ["[a-z]+"], "[masked] [masked]"),
        ('{"to":"a@b.c","role":"user"}', [EMAIL], '{"to":"[masked]","role":"user"}'),
        ('{"card": 4111111111111111, "n": 1e3}', [CARD], '{"card": "[masked]", "n": 1e3}'),
        ('{"a@b.c": true}', [r"a@b\.c"], '{"[masked]": true}'),
        ('["Jos\\u00e9\\n4111111111111111"]', ["José", CARD], '["[masked]\\n[masked]"]'),
        ('{"pin": 1234, "age": 12}', [r'"pin":\s*\d+'], '{"pin": "[masked]", "age": 12}'),
        (
            '{"arguments":"{\\"card\\":4111111111111111}"}',
            [CARD],
            '{"arguments":"{\\"card\\":\\"[masked]\\"}"}',
        ),
        ('[{"content":"cut 4111111111111111 sh', [CARD], '[{"content":"cut [masked] sh'),
    ],
)
def test_matches_are_masked_and_json_stays_json(text, patterns, masked):
    assert allowed(text, mask=tuple(patterns)) == masked


@pytest.mark.parametrize(
    "pattern", ["^ab", "ab$", r"\Aab", r"ab\z", r"(?m)^ab", r"\[^|^ab", r"[^x]b", r"\bab\b"]
)
def test_each_string_of_json_is_a_text_of_its_own(pattern):
    for written in ("ab", r"\u0061\u0062"):
        text = rf'{{"x\"\\": "{written}", "{written}": ["\n"]}}'
        assert allowed(text, mask=(pattern,)) == text.replace(written, "[masked]")


def test_structured_values_keep_their_shape():
    value = [{"card": 4111111111111111, "file": b"a@b.c", "ok": True, "n": 0.5}]
    masked = [{"card": "[masked]", "file": "[masked]", "ok": True, "n": 0.5}]
    assert allowed(value, mask=(CARD, EMAIL)) == masked


def test_a_value_within_the_limits_passes_unchanged():
    value = [{"file": b"\xff\x00", "text": "hello"}]
    assert allowed(value, mask=(CARD,), max_length=100) == value


def test_a_pattern_that_backtracks_elsewhere_finishes():
    assert allowed("a" * 200_000 + "!", mask=("(a+)+$",)) == "a" * 200_000 + "!"


def test_text_is_cut_to_the_length():
    assert allowed("é" * 100, max_length=20) == "é" * 19 + "…"


def test_masking_comes_before_cutting():
    assert "41" not in allowed("my card is 4111111111111111 ok", mask=(CARD,), max_length=20)


def test_json_loses_the_ends_of_its_longest_strings_first():
    cut = allowed(json.dumps([message("x" * 5000), message("short")]), max_length=300)
    first, second = json.loads(cut)
    assert len(cut) == 300
    assert first["parts"][0]["content"].endswith("xx…")
    assert second == message("short")


@pytest.mark.parametrize(("sign", "width"), [("é", 1), ("🙂", 1), ('"', 2), ("\n", 2), ("\x01", 6)])
def test_json_keeps_as_much_as_fits_with_its_escapes(sign, width):
    for length in range(250, 262):
        first, second = json.loads(allowed(json.dumps([sign * 500, "x" * 20]), max_length=length))
        assert (first, second) == (sign * ((length - len('["",""]') - 20) // width - 1) + "…", "x" * 20)


def test_json_with_too_many_items_keeps_its_first():
    cut = allowed(json.dumps(list(range(10_000))), max_length=20)
    assert json.loads(cut) == list(range(9))


def test_json_too_deep_to_cut_is_removed():
    assert allowed("[" * 900 + '"' + "x" * 100 + '"' + "]" * 900, max_length=50) is None


def random_json(rng, depth=0):
    texts = ["", "a@b.c", 'é"\\\n' * 9, "4111111111111111", "x" * 200, "id 41111111111111112222 " * 3]
    choices = [lambda: rng.choice([*texts, 4111111111111111, None, 1.5])]
    if depth < 4:
        choices += [
            lambda: [random_json(rng, depth + 1) for _ in range(rng.randrange(5))],
            lambda: {rng.choice(texts): random_json(rng, depth + 1) for _ in range(rng.randrange(4))},
            lambda: json.dumps([random_json(rng, depth + 2)]),
        ]
    return rng.choice(choices)()


def test_any_json_comes_out_valid_short_masked_and_final():
    for seed in range(400):
        rng = random.Random(seed)
        length = rng.choice([16, 17, 40, 200, 2000])
        limits = Limits((CARD, r"a@b\.c"), length)
        limited = limits.apply(json.dumps([random_json(rng)]))
        assert isinstance(json.loads(limited), list), seed
        assert len(limited) <= length, seed
        assert "a@b.c" not in limited, seed
        assert limits.apply(limited) == limited, seed


def test_limits_reach_status_messages_names_bodies_and_urls():
    allow = (Allow(("all",), mask=(CARD,)),)
    text, masked = "pay by 4111111111111111, now", "pay by [masked], now"
    url = {"url.full": "https://me:pw@shop/?card=4111111111111111"}
    clean = only(redact(traces(span(text, CHAT | url, error=text)), allow=allow))
    assert (clean.name, clean.status.message) == (masked, masked)
    assert plain(clean.attributes)["url.full"] == "https://REDACTED:REDACTED@shop/?card=[masked]"
    assert plain(only(redact(logs(log(text, CHAT)), allow=allow)).body) == masked


def test_a_broader_entry_does_not_lift_a_mask():
    allow = (Allow(("all",)), Allow(("input_messages",), mask=(CARD,)))
    assert surviving(CHAT | {INPUT: "4111111111111111"}, allow=allow)[INPUT] == "[masked]"


def test_the_limits_of_all_entries_that_fit_apply():
    entries = [{"max_length": 60}, {"mask": ("Ann",)}, {"detect": ("email",), "max_length": 30}]
    allow = tuple(Allow(("all",), **limits) for limits in entries)
    kept = surviving(CHAT | {INPUT: "Ann, ann@example.com, " + "x" * 100}, allow=allow)
    assert kept[INPUT] == "[masked], [email], xxxxxxxxxx…"


def test_a_masked_value_counts_as_a_use_and_as_a_redaction():
    request = traces(span("chat", CHAT | {INPUT: "4111111111111111"}))
    tally = tally_of(request, allow=(Allow(("all",), mask=(CARD,)),))
    assert (tally.uses, tally.by_class()) == ([1], {("input_messages", "app"): 1})


@pytest.mark.parametrize(
    ("limit", "complaint"),
    [("mask: '(?<=a)b'", "not an RE2 pattern"), ("mask: ", "no value"), ("max_length: 0", "max_length")],
)
def test_a_bad_limit_is_refused(tmp_path, limit, complaint):
    (tmp_path / "c.yaml").write_text(f"redaction:\n  allow:\n    - content: all\n      {limit}\n")
    with pytest.raises(ConfigError, match=complaint):
        load_config(tmp_path / "c.yaml")


def test_json_in_json_many_levels_deep_is_cut_and_stays_json():
    text = "word " * 40_000
    for _ in range(8):
        text = json.dumps({"inner": text})
    cut = Limits(max_length=5000).apply(text)
    assert 4000 < len(cut) <= 5000
    for _ in range(8):
        cut = json.loads(cut)["inner"]
    assert cut.startswith("word word")


def test_a_value_that_was_clean_under_one_key_is_masked_under_another():
    limits = Limits((r'"pin": \d+',))
    assert limits.apply('{"age": 42}') == '{"age": 42}'
    assert limits.apply('{"pin": 42}') == '{"pin": "[masked]"}'


def test_patterns_too_large_to_compile_together_all_apply():
    patterns = tuple(rf"{n}-\pL{{100}}" for n in range(6))
    assert Limits(patterns).apply("5-" + "é" * 100) == "[masked]"
