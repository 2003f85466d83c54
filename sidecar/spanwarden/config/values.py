"""The base of every section, and the kinds of value that sections share."""

import re
from collections.abc import Collection
from pathlib import Path
from typing import Annotated, Any, ClassVar, TypeVar

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ByteSize,
    ConfigDict,
    Field,
    GetPydanticSchema,
    ValidationInfo,
    WithJsonSchema,
    model_validator,
)

from spanwarden.config.errors import ConfigError, InvalidAt, unknown

T = TypeVar("T")


class Section(BaseModel):
    """Defaults are written as a user would write them, so that the reference can show them."""

    model_config = ConfigDict(
        extra="forbid",
        frozen=True,
        validate_default=True,
        coerce_numbers_to_str=True,
        hide_input_in_errors=True,
        defer_build=True,
    )

    guards: ClassVar[tuple[str, ...]] = ()
    """Keys that restrict something. Left blank, as by a template, they must not quietly lift it."""

    @model_validator(mode="before")
    @classmethod
    def _check_keys(cls, given: Any) -> Any:
        if not isinstance(given, dict):
            return given
        for key in given:
            name, colon, _ = str(key).partition(":")
            if colon:
                raise InvalidAt(name, "put a space after the colon")
            if key not in cls.model_fields:
                raise InvalidAt(str(key), unknown("key", str(key), cls.model_fields))
            if key in cls.guards and given[key] is None:
                raise InvalidAt(key, "this has no value; give it one, or delete the key")
        # A key with nothing after it, as when its entries are commented out, has its default.
        return {key: value for key, value in given.items() if value is not None}


def setting(default: Any, description: str, **constraints: Any) -> Any:
    """A key of a section. `default` is `...` for a key that must be given."""
    return Field(default, description=description, **constraints)


def one_of(kind: str, names: Collection[str]) -> GetPydanticSchema:
    """Annotates a string that must be among `names`."""

    def check(name: str) -> str:
        if name not in names:
            raise ValueError(unknown(kind, name, names))
        return name

    return GetPydanticSchema(
        AfterValidator(check).__get_pydantic_core_schema__,
        lambda _schema, _handler: {"type": "string", "enum": list(names)},
    )


_SECONDS = {"ms": 0.001, "s": 1, "m": 60, "h": 3600, "d": 86400}
_NUMBER = r"\d+(?:\.\d+)?"
_DURATION_PART = rf"({_NUMBER}) ?(ms|s|m|h|d) ?"


def parse_duration(value: object) -> float:
    """Seconds, from a number of seconds or from text such as `1m30s`."""
    text = str(value).strip()
    if re.fullmatch(_NUMBER, text):
        return float(text)
    if not re.fullmatch(f"(?:{_DURATION_PART})+", text):
        raise ValueError(f"{text!r} is not a duration; write it like 500ms, 10s, 5m, 1h30m or 7d")
    return sum(float(number) * _SECONDS[unit] for number, unit in re.findall(_DURATION_PART, text))


class Listed(str):
    """Text from a variable or a flag, in which commas separate the items of a list."""


def _as_list(value: object) -> object:
    if isinstance(value, Listed):
        return [item.strip() for item in value.split(",")]
    return value if isinstance(value, list | tuple) else [value]


def _as_text(value: object) -> object:
    return str(value).lower() if isinstance(value, bool) else value


def _beside_config(path: Path, info: ValidationInfo) -> Path:
    folder: Path = info.context["folder"] if info.context else Path()
    return folder / path.expanduser()


Duration = Annotated[
    float,
    BeforeValidator(parse_duration),
    WithJsonSchema({"type": ["string", "number"], "format": "duration"}),
]
Size = Annotated[ByteSize, Field(gt=0), WithJsonSchema({"type": ["string", "integer"], "format": "size"})]
Text = Annotated[str, Field(min_length=1), BeforeValidator(_as_text)]
Location = Annotated[Path, AfterValidator(_beside_config)]
"""A relative path starts from the folder of the config file."""
Many = Annotated[
    tuple[T, ...],
    BeforeValidator(_as_list),
    GetPydanticSchema(
        get_pydantic_json_schema=lambda schema, handler: {
            "anyOf": [handler(schema), handler(schema)["items"]]
        }
    ),
]
"""A list, for which a single item may stand."""


def read_text(path: Path, key: str) -> str:
    """The text of a file that the setting `key` names."""
    try:
        return path.read_text(encoding="utf-8-sig")
    except OSError as error:
        raise ConfigError(f"{key}: cannot read {path}: {error.strerror}") from None
    except UnicodeDecodeError:
        raise ConfigError(f"{key}: {path} is not UTF-8 text") from None
