"""Measures `detect: all` on two public data sets, which are not part of this repository.

    python -m benchmarks.detection synth_dataset_v2.json gpt-4o-airline.json

The first is from microsoft/presidio-research, and the second from sierra-research/tau-bench. Either may be
gzipped. The patterns were tuned on the sentences at even positions only.
"""

import gzip
import json
import sys
import time
from collections import Counter
from pathlib import Path
from typing import Any

from spanwarden.redaction.detect.kinds import KINDS, marker
from spanwarden.redaction.limits import Limits

LIMITS = Limits(kinds=KINDS)
LABELS = {
    "EMAIL_ADDRESS": "email",
    "CREDIT_CARD": "card",
    "IBAN_CODE": "iban",
    "PHONE_NUMBER": "phone",
    "US_SSN": "ssn",
    "IP_ADDRESS": "ip",
}


def load(path: Path) -> Any:
    return json.loads(gzip.decompress(path.read_bytes()) if path.suffix == ".gz" else path.read_bytes())


def mask(text: str, counts: dict[str, int]) -> str:
    return str(LIMITS.apply(text, "", counts))


def is_masked(text: str, masked: str, label: dict[str, Any]) -> bool:
    """Whether the value is gone, and a marker of its kind stands between the characters around it."""
    start, end = label["start_position"], label["end_position"]
    in_its_place = (
        text[max(start - 1, 0) : start] + marker(LABELS[label["entity_type"]]) + text[end : end + 1]
    )
    return label["entity_value"] not in masked and in_its_place in masked


def recall(name: str, sentences: list[dict[str, Any]]) -> None:
    labelled, hits, matches = Counter[str](), Counter[str](), Counter[str]()
    for sentence in sentences:
        masked = mask(sentence["full_text"], matches)
        for label in sentence["spans"]:
            if kind := LABELS.get(label["entity_type"]):
                labelled[kind] += 1
                hits[kind] += is_masked(sentence["full_text"], masked, label)
    found = ", ".join(f"{kind} {hits[kind]}/{labelled[kind]}" for kind in LABELS.values())
    print(f"{name}: {found}; other matches: {dict(matches - hits)}")


def tool_results(runs: list[dict[str, Any]]) -> None:
    results = [message["content"] for run in runs for message in run["traj"] if message["role"] == "tool"]
    matches: dict[str, int] = {}
    mask("", matches)
    start = time.process_time()
    for result in results:
        mask(result, matches)
    seconds, size = time.process_time() - start, sum(len(result.encode()) for result in results) / 1e6
    addresses = sum(result.count("@") for result in results)
    print(f"{len(results)} tool results, {size:.2f} MB, with {addresses} @ signs: {matches}")
    print(f"{size / seconds:.0f} MB a CPU-second")


def main() -> None:
    sentences, runs = (load(Path(name)) for name in sys.argv[1:])
    recall("tuning half", sentences[::2])
    recall("other half", sentences[1::2])
    recall("whole", sentences)
    tool_results(runs)


if __name__ == "__main__":
    main()
