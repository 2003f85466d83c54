"""Masks what a URL carries: credentials, parts of the path, query values and the fragment."""

import re
from collections.abc import Callable
from typing import Final

from spanwarden.conventions.prefilter import Prefilter
from spanwarden.conventions.runs import longest_run
from spanwarden.conventions.shapes import is_plain_segment, is_secret_segment, may_have_secret_segment
from spanwarden.redaction.long_text import map_parts, substitute

MASK: Final = "REDACTED"
_USUAL_LENGTH: Final = 4096
_LONGEST_NAME: Final = 64

# A password may hold any character unescaped. What starts like a port is none.
_user_info: Final = re.compile(
    r"""(://|^//)(?:[^\s/?#"\\]{0,1024}@|[\w.%+-]{0,256}+:(?![0-9]{1,5}[/?#]|[/:])[^\s@"\\]{0,256}+@)"""
)
_bare_user_info: Final = re.compile(r"^[\w.%+-]{1,256}+:[^\s/]{1,256}@")
_parameter_name: Final = re.compile(rf"\??(?:[\w.$\[\]-]|%5[BbDd]){{1,{_LONGEST_NAME}}}", re.ASCII)
SECRET_NAME: Final = (
    "key|token|secret|password|passwd|pwd|sig|signature|credential|credentials|auth|authorization|cookie|jwt"
)
"""The ends of the names of parameters and attributes that hold a secret."""
_WHOLE_NAME: Final = "code|sessionid|session_id"
_secret_parameter: Final = re.compile(
    rf"((?:^|[?&#;])(?:[\w.-]{{0,64}}?(?:{SECRET_NAME})|{_WHOLE_NAME})=)[^&#;]+", re.IGNORECASE
)
_SECRET_PARAMETERS: Final = Prefilter(
    [f"{name}=" for name in f"{SECRET_NAME}|{_WHOLE_NAME}".split("|")], re.IGNORECASE
)
_masked: Final = re.compile(r"(?:R[A-Z]{0,7})?…|\[masked\]?…?")
_start_of_path: Final = re.compile(r"[\w+.:-]{0,64}//[^/]*+|[^/]*+")
# A user name alone may stay: Azure's storage schemes put the container there.
_reference: Final = re.compile(r"[a-z][a-z0-9+.-]{0,31}://(?:[\w.-]+@)?[^\s?#@]{1,2048}")
_uri: Final = re.compile(r"[a-z][a-z0-9+.-]{0,31}://\S{1,4096}")
# Most URLs are a host with short words, small numbers and UUIDs, and need no closer look.
_simple: Final = re.compile(
    r"(?:https?://[\w.:-]++)?(?:/(?:[0-9a-f]{8}-[0-9a-f]{4}-[0-9a-f]{4}-[0-9a-f]{4}-[0-9a-f]{12}"
    r"|v[0-9]|[a-z]{1,19}+(?:[-_][a-z]{1,19}+){0,2}+|[0-9]{1,8}+)?+)*+",
    re.ASCII,
)


def mask_credentials(text: str) -> str:
    """Masks the user and password of every URL in a text."""
    return _user_info.sub(rf"\1{MASK}:{MASK}@", text) if "@" in text else text


def mask_value(found: re.Match[str]) -> str:
    """Masks what follows a match's first group, unless an earlier pass has, and has perhaps cut it short."""
    return found[0] if _masked.fullmatch(found[0], len(found[1])) else found[1] + MASK


def mask_url(url: str, strict: bool = True) -> str:
    """Masks all that a URL or a path may carry. Unless `strict`, the path loses only its secrets."""
    if url.startswith("data:"):
        return f"data:{MASK}"
    url, rest = _split_off_query(_without_user(url))
    return _mask_path(url, strict) + rest


def _split_off_query(url: str) -> tuple[str, str]:
    """The URL up to the end of its path, and its query and fragment with their values masked."""
    if "?" not in url and "#" not in url:
        return url, ""
    url, hash_sign, fragment = url.partition("#")
    url, question_mark, query = url.partition("?")
    return url, question_mark + mask_query(query) + hash_sign + (MASK if fragment else "")


def may_have_url_secret(text: str) -> bool:
    """A quick test that is true for any text with a URL that `mask_url_secrets` would change."""
    return (
        "@" in text
        or ("=" in text and _SECRET_PARAMETERS.may_match_text(text))
        or may_have_secret_segment(text)
    )


def mask_url_secrets(url: str) -> str:
    """Masks only the secrets of a URL, a path or a query."""
    if not may_have_url_secret(url):
        return url
    url, question_mark, query = _without_user(url).partition("?")
    url = _mask_path(url, False) + question_mark + query
    return substitute(_secret_parameter, mask_value, url) if "=" in url else url


def _without_user(url: str) -> str:
    if "@" not in url:
        return url
    return mask_credentials(url) if "//" in url else _bare_user_info.sub(f"{MASK}:{MASK}@", url)


def _mask_path(url: str, strict: bool) -> str:
    if _simple.fullmatch(url):
        return url
    found = _start_of_path.match(url)
    at = found.end() if found else 0
    host = url[:at]
    if strict and "//" not in host and (" " in host or "%" in host or "@" in host.replace(f"{MASK}@", "")):
        host = MASK
    return host + _map_parts(_keep_if_plain if strict else _mask_if_secret, url[at:], "/")


def _map_parts(change: Callable[[str], str], text: str, separator: str) -> str:
    """A usual URL is too short to hold up another thread, and so stays in compiled code."""
    if len(text) > _USUAL_LENGTH:
        return map_parts(change, text, separator)
    return separator.join([change(part) for part in text.split(separator)])


def _keep_if_plain(segment: str) -> str:
    return segment if is_plain_segment(segment) else MASK


def _mask_if_secret(segment: str) -> str:
    return MASK if is_secret_segment(segment) else segment


def mask_query(query: str) -> str:
    return _map_parts(_mask_parameter, query, "&") if query else ""


def _mask_parameter(parameter: str) -> str:
    name, equals, value = parameter.partition("=")
    # Base64 text with no name ends in "=" too, so an empty value does not vouch for what stands before it.
    if equals and value.strip("=") and _is_parameter_name(name):
        return f"{name}={MASK}"
    return MASK if parameter else ""


def _is_parameter_name(name: str) -> bool:
    """Most are one word, which is quicker to tell than to match."""
    return 0 < longest_run(name) == len(name) <= _LONGEST_NAME or _parameter_name.fullmatch(name) is not None


def mask_reference(reference: str) -> str:
    """Masks a reference to stored content, whose path is an opaque name. Empty if the text is no URI."""
    if _reference.fullmatch(reference):
        return reference
    if not _uri.fullmatch(reference):
        return ""
    return "".join(_split_off_query(mask_credentials(reference)))
