"""Reduces an error message or a log line to the words of a known template.

A template is fixed words with `*` for any text. It matches if its fixed parts occur in the text in order, as
whole words and in any ASCII letter case. What comes out is the template as it is written, with `[withheld]`
for each `*` and for any words before and after. Nothing is copied from the text.

No catalogue lists every wording, so most errors that it lacks are caught as a fault: a stock phrase such as
`not found` near a technical term such as `session`. Both come out as the catalogue writes them.

Each template is filed under a hash of one or two of its words. One pass over the text hashes every word and
every pair of neighbours, and only the templates filed under those hashes are tried.
"""

import re
from collections.abc import Sequence
from functools import lru_cache
from typing import Final, final

from mypy_extensions import i64

from spanwarden.conventions.names import WITHHELD_TEXT
from spanwarden.conventions.templates import read_templates
from spanwarden.otlp.wire.search import find

_BEFORE: Final = WITHHELD_TEXT + " "
_AFTER: Final = " " + WITHHELD_TEXT

# A cause stands near the start of a long text or, in a Python traceback, near its end.
_END_LENGTH: Final = 4096
# Joins the two ends. Half a word at a cut must not pass for a whole one.
_CUT: Final = "_\n_"
# Even a template made of stars then gives a text that is read in full.
_MAX_TEMPLATE_LENGTH: Final = 500

_HASH_MASK: Final = (1 << 30) - 1
# A few thousand templates fill so little of this that few other words reach the dictionary.
_FILTER_SIZE: Final = 1 << 16
# So many messages are remembered with their outcome.
_RECENT: Final = 251

_word: Final = re.compile(rb"\w+")
_stars: Final = re.compile(r"\*(?:\s*\*)+")
_FOLDED: Final = bytes([byte if _word.match(bytes([byte])) else 0 for byte in range(256)]).lower()
"""For each byte, its lower case if it can be part of a word, or else 0."""

# The order in which templates win. Within a tier, the one with the most fixed text does.
_OWN_TIER: Final = 0
_TIERS: Final = {"causes": 1, "kinds": 2, "wrappers": 4}
_FAULT_TIER: Final = 3

_TERM: Final = "<term>"
# How far from a fault its term may stand, in words and in bytes.
_TERM_REACH: Final = 4
_REACH_LENGTH: Final = 160
_PUNCTUATION: Final = b"\"'`()[]{}<>.,:;!?\\"
_identifier: Final = re.compile(rb"[_`\[\]=]|[a-z][A-Z]|[a-z][./][a-z]|^'.+'|^\\?\".+\"")
_first_person: Final = re.compile(rb"\b(?:I|[Mm]y|me)[ ',]")
_sentence_end: Final = re.compile(rb"[.!?]\s|\n")


def check_template(template: str) -> None:
    """Raises ValueError, with the reason, for a template that cannot be of use."""
    if WITHHELD_TEXT in template.lower():
        raise ValueError(f"write * in place of {WITHHELD_TEXT}")
    if not any(character.isalnum() for character in template):
        raise ValueError("it has no fixed words, so nothing of a message would be kept")
    if len(template) > _MAX_TEMPLATE_LENGTH:
        raise ValueError(f"it is longer than {_MAX_TEMPLATE_LENGTH} characters")


def _encode(text: str) -> bytes:
    return text.encode("utf-8", "replace")


def _in_word(data: bytes, at: i64) -> bool:
    return 0 <= at < len(data) and _FOLDED[data[at]] != 0


def _has_words(data: bytes, start: i64, end: i64) -> bool:
    """Whether there is more than spaces and ASCII punctuation."""
    while start < end:
        if data[start] > 127 or _in_word(data, start):
            return True
        start += 1
    return False


def _extend(word: i64, letter: i64) -> i64:
    return (word * 131 + letter) & _HASH_MASK


def _pair(first: i64, second: i64) -> i64:
    return (first * 1_000_003 + second) & _HASH_MASK


def _hash(word: bytes) -> i64:
    value: i64 = 0
    for letter in word:
        value = _extend(value, letter)
    return value


@final
class _Part:
    """The fixed text between two stars. A word that touches a star may go on in the message."""

    def __init__(self, written: bytes) -> None:
        """`written` has a space at each end that touches no star."""
        self.text = written.strip().lower()
        self.starts_word = written[:1].isspace() and _in_word(self.text, 0)
        self.ends_word = written[-1:].isspace() and _in_word(self.text, len(self.text) - 1)

    def find(self, data: bytes, start: i64) -> i64:
        at = find(data, self.text, start, len(data))
        while at >= 0 and self._splits_a_word(data, at):
            at = find(data, self.text, at + 1, len(data))
        return at

    def _splits_a_word(self, data: bytes, at: i64) -> bool:
        if self.starts_word and _in_word(data, at - 1):
            return True
        return self.ends_word and _in_word(data, at + len(self.text))

    def whole_words(self) -> list[bytes]:
        words: list[bytes] = _word.findall(self.text)
        if not self.starts_word and _in_word(self.text, 0):
            words = words[1:]
        if not self.ends_word and _in_word(self.text, len(self.text) - 1):
            words = words[:-1]
        return words


def _split(template: str) -> list[_Part]:
    return [_Part(part) for part in _encode(f" {template} ").split(b"*") if part.strip()]


def _key(parts: list[_Part]) -> i64:
    """The hash of a status code, or else of the longest pair of whole words or the longest one, or -1."""
    runs = [part.whole_words() for part in parts]
    words = [word for run in runs for word in run]
    if not words:
        return -1
    if len(words[-1]) == 3 and words[-1].isdigit():
        return _hash(words[-1])
    pairs = [(len(run[n - 1] + run[n]), run[n - 1], run[n]) for run in runs for n in range(1, len(run))]
    if pairs:
        _, first, second = max(pairs)
        return _pair(_hash(first), _hash(second))
    return _hash(max(words, key=len))


@final
class _Template:
    def __init__(self, written: str, tier: int) -> None:
        self.is_fault = tier == _FAULT_TIER
        self.follows_term = self.is_fault and written.startswith(_TERM)
        if self.is_fault:
            written = written.replace(_TERM, "")
        written = _stars.sub("*", written.strip())
        self.output = written.replace("*", WITHHELD_TEXT)
        self._written = written
        self._tier = tier
        parts = _split(written)
        self._length = sum([len(part.text) for part in parts])
        self.key = _key(parts)
        self._kept_parts: list[_Part] | None = None

    def _parts(self) -> list[_Part]:
        """Most templates are never tried, so their parts are kept only from then on."""
        if self._kept_parts is None:
            self._kept_parts = _split(self._written)
        return self._kept_parts

    def outranks(self, other: "_Template") -> bool:
        if self._tier != other._tier:
            return self._tier < other._tier
        if self._length != other._length:
            return self._length > other._length
        return self.output < other.output

    def end_in(self, data: bytes) -> i64:
        """Where the first match ends, or -1."""
        end: i64 = 0
        for part in self._parts():
            at = part.find(data, end)
            if at < 0:
                return -1
            end = at + len(part.text)
        return end

    def start_in(self, data: bytes) -> i64:
        return self._parts()[0].find(data, 0)


def _framed(output: str, data: bytes, start: i64, end: i64) -> str:
    """Marks whatever words the text has before and after a match."""
    if not output.startswith(WITHHELD_TEXT) and _has_words(data, 0, start):
        output = _BEFORE + output
    if not output.endswith(WITHHELD_TEXT) and _has_words(data, end, len(data)):
        output += _AFTER
    return output


@final
class _Terms:
    """Technical nouns, which tell a program's `session has expired` from a person's `visa has expired`."""

    def __init__(self, terms: list[str]) -> None:
        self._written = {_encode(term).lower(): term for term in terms}

    def spell(self, words: bytes) -> str:
        """The term as the catalogue has it, or ""."""
        words = words.strip(_PUNCTUATION).lower()
        term = self._written.get(words, "")
        if term or not words.endswith(b"s"):
            return term
        term = self._written.get(words[:-1], "")
        return term + "s" if term else ""

    def around(self, fault: _Template, data: bytes, start: i64, end: i64) -> str:
        """The fault with the nearest term of its sentence, or alone if it is about an identifier, or "".

        A sentence with "I" or "my" is a person's, not a program's.
        """
        before: bytes = _sentence_end.split(data[max(0, start - _REACH_LENGTH) : start])[-1]
        after: bytes = _sentence_end.split(data[end : end + _REACH_LENGTH])[0]
        if _first_person.search(before) or _first_person.search(after):
            return ""
        backwards = fault.follows_term
        words = before.split()[::-1] if backwards else after.partition(b": ")[0].split()
        # "no" is too common in prose to count from afar.
        is_weak = fault.output == "no"
        for gap in range(min(len(words), 2 if is_weak else _TERM_REACH)):
            two = words[gap : gap + 2]
            found = b" ".join(two[::-1] if backwards else two)
            if not self.spell(found):
                found = words[gap]
            term = self.spell(found)
            if not term:
                continue
            joint = _AFTER + " " if gap else " "
            length: i64 = sum([len(word) + 1 for word in words[:gap]]) + len(found) + 1
            if backwards:
                return _framed(term + joint + fault.output, data, start - length, end)
            return _framed(fault.output + joint + term, data, start, end + length)
        nearest = words[: 2 if " " in fault.output else 1]
        if not is_weak and any(_identifier.search(word) for word in nearest):
            return _framed(_BEFORE + fault.output if backwards else fault.output + _AFTER, data, start, end)
        return ""


@final
class _Index:
    def __init__(self, own: tuple[str, ...]) -> None:
        catalogue = read_templates()
        templates = [_Template(text, tier) for entry, tier in _TIERS.items() for text in catalogue[entry]]
        templates += [_Template(text, _OWN_TIER) for text in own]
        faults = [_Template(text, _FAULT_TIER) for text in catalogue["faults"]]
        templates += faults
        self._faults = frozenset([fault.output for fault in faults])
        self._terms = _Terms(catalogue["terms"])
        self._whole = frozenset(catalogue["whole"])
        self._outputs = frozenset([template.output for template in templates])
        self._by_key: dict[int, list[_Template]] = {}
        for template in templates:
            self._by_key.setdefault(template.key, []).append(template)
        self._keyless = self._by_key.pop(-1, [])
        used = bytearray(_FILTER_SIZE)
        for key in self._by_key:
            used[key % _FILTER_SIZE] = 1
        self._filter = bytes(used)

    def reduce(self, text: str) -> str:
        if text in self._whole:
            return text
        data = _encode(text)
        candidates = self._candidates(data)
        if not candidates:
            return ""
        lower = data.lower()
        best: _Template | None = None
        reduced = ""
        may_be_fault = False
        for template in candidates:
            may_be_fault = may_be_fault or template.is_fault
            if best is None or template.outranks(best):
                output = self._render(template, data, lower)
                if output:
                    best, reduced = template, output
        return text if reduced and self._is_output(text, may_be_fault) else reduced

    def _render(self, template: _Template, data: bytes, lower: bytes) -> str:
        end = template.end_in(lower)
        if end < 0:
            return ""
        if template.is_fault:
            return self._terms.around(template, data, template.start_in(lower), end)
        return _framed(template.output, data, template.start_in(lower), end)

    def _candidates(self, data: bytes) -> list[_Template]:
        found = self._keyless.copy()
        seen: list[int] = []
        folded = _FOLDED
        size: i64 = len(data)
        previous: i64 = 0
        at: i64 = 0
        while at < size:
            start = at
            word: i64 = 0
            while at < size and folded[data[at]] != 0:
                word = _extend(word, folded[data[at]])
                at += 1
            if at > start:
                self._collect(word, seen, found)
                self._collect(_pair(previous, word), seen, found)
                previous = word
            at += 1
        return found

    def _collect(self, key: i64, seen: list[int], found: list[_Template]) -> None:
        """Adds the templates under a key once, however often their words recur."""
        if self._filter[key & _FILTER_SIZE - 1] != 0:
            templates = self._by_key.get(key)
            if templates is not None and key not in seen:
                seen.append(key)
                found.extend(templates)

    def _is_output(self, text: str, may_be_fault: bool) -> bool:
        """Whether some template gives exactly this text, which a second pass must then leave alone."""
        if text in self._outputs or text.removesuffix(_AFTER) in self._outputs:
            return True
        rest = text.removeprefix(_BEFORE)
        if rest in self._outputs or rest.removesuffix(_AFTER) in self._outputs:
            return True
        return may_be_fault and len(text) <= _REACH_LENGTH and self._is_fault_with_term(text)

    def _is_fault_with_term(self, text: str) -> bool:
        words = text.removeprefix(_BEFORE).removesuffix(_AFTER).replace(_AFTER + " ", " ", 1).split(" ")
        for cut in (1, 2, -1, -2):
            head, tail = " ".join(words[:cut]), " ".join(words[cut:])
            term, fault = (head, tail) if cut > 0 else (tail, head)
            if term and fault in self._faults and self._terms.spell(_encode(term)) == term:
                return True
        return False


@lru_cache(maxsize=4)
def _index_of(own: tuple[str, ...]) -> _Index:
    return _Index(own)


@final
class Templates:
    """The catalogue's templates and the user's own, which outrank them. They are indexed at first use."""

    def __init__(self, own: Sequence[str] = ()) -> None:
        for template in own:
            check_template(template)
        self._own = tuple(own)
        self._index: _Index | None = None
        # Each span on an error's way repeats its message, and the audit and the redaction both read it.
        self._recent = [("", "")] * _RECENT

    def reduce(self, text: str) -> str:
        """The words of the most telling template that matches, or "" if none does."""
        if text == "":
            return ""
        if len(text) > 2 * _END_LENGTH:
            text = text[:_END_LENGTH] + _CUT + text[-_END_LENGTH:]
        slot = _slot(text)
        known, reduced = self._recent[slot]
        if known != text:
            if self._index is None:
                self._index = _index_of(self._own)
            reduced = self._index.reduce(text)
            self._recent[slot] = text, reduced
        return reduced


def _slot(text: str) -> i64:
    """A hash of a text's length and of a few of its characters, which is quicker than one of all."""
    size: i64 = len(text)
    mixed = size
    at = size - 1
    while at >= 0:
        mixed = _extend(mixed, ord(text[at]))
        at -= 1 + (size - at >> 2)  # Ids stand near the end more often than not.
    return mixed % _RECENT
