import random

from spanwarden.otlp.wire.search import equal, find, has_at


def test_searches_agree_with_those_of_bytes():
    rng = random.Random(1)
    alphabet = b"ab\x00\x7f\x80\xe1\xe2"
    found = 0
    for _ in range(20_000):
        data = bytes(rng.choices(alphabet, k=rng.randrange(40)))
        start, end = sorted(rng.choices(range(len(data) + 1), k=2))
        at = rng.randrange(len(data) + 1)
        wanted = data[at : at + rng.randint(1, 20)] or b"a"

        assert find(data, wanted, start, end) == data.find(wanted, start, end)
        assert has_at(data, wanted, start, end) == data.startswith(wanted, start, end)
        assert equal(wanted, data, start, end) == (wanted == data[start:end])
        found += wanted in data[start:end]
    assert found > 1000
