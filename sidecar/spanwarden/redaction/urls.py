"""Masks what a URL carries: credentials, query values and the fragment."""

import re
from typing import Final

MASK: Final = "REDACTED"

CREDENTIALS: Final = re.compile(r"^([\w+.:-]{0,64}//)[^/?#]*@")
PARAMETER_NAME: Final = re.compile(r"\??(?:[\w.$\[\]-]|%5[BbDd]){1,64}", re.ASCII)
# A user name alone may stay: Azure's storage schemes put the container there.
REFERENCE: Final = re.compile(r"[a-z][a-z0-9+.-]{0,31}://(?:[\w.-]+@)?[^\s?#@]{1,2048}")
_URI: Final = re.compile(r"[a-z][a-z0-9+.-]{0,31}://\S{1,4096}")


def mask_credentials(url: str) -> str:
    return CREDENTIALS.sub(rf"\1{MASK}:{MASK}@", url) if "@" in url else url


def mask_url(url: str) -> str:
    if url.startswith("data:"):
        return f"data:{MASK}"
    url = mask_credentials(url)
    if "?" not in url and "#" not in url:
        return url
    url, hash_sign, fragment = url.partition("#")
    url, question_mark, query = url.partition("?")
    return url + question_mark + mask_query(query) + hash_sign + (MASK if fragment else "")


def mask_query(query: str) -> str:
    return "&".join([_mask_parameter(parameter) for parameter in query.split("&")])


def _mask_parameter(parameter: str) -> str:
    name, equals, value = parameter.partition("=")
    # Base64 text with no name ends in "=" too, so an empty value does not vouch for what stands before it.
    if equals and value.strip("=") and PARAMETER_NAME.fullmatch(name):
        return f"{name}={MASK}"
    return MASK if parameter else ""


def mask_reference(reference: str) -> str:
    """Empty if the text is no URI."""
    if REFERENCE.fullmatch(reference):
        return reference
    return mask_url(reference) if _URI.fullmatch(reference) else ""
