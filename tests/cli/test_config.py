import json

import jsonschema
import pytest
import yaml

from tests.config.test_load import EXAMPLE
from tests.support.tools import spanwarden


def check(tmp_path, text):
    (tmp_path / "f.yaml").write_text(text)
    return spanwarden("config", "check", "f.yaml", cwd=tmp_path)


def test_check_passes_a_good_file_and_prints_no_secret(tmp_path):
    result = check(tmp_path, "receive: {token: hunter2}")
    assert (result.returncode, result.stdout, result.stderr) == (0, "f.yaml is valid\n", "")


def test_check_names_the_line_and_the_nearest_name(tmp_path):
    result = check(tmp_path, "audit:\n  profle: otel")
    assert result.returncode == 2
    assert (
        result.stderr == "spanwarden: f.yaml:2: audit.profle: unknown key 'profle'; did you mean 'profile'?\n"
    )


def test_check_reads_the_files_that_the_config_names(tmp_path):
    result = check(tmp_path, "receive: {token_file: none}")
    assert result.returncode == 2
    assert "receive.token_file: cannot read" in result.stderr


def test_check_warns_of_entries_that_do_nothing(tmp_path):
    result = check(
        tmp_path, "redaction: {keep: gen_ai.input.messages, allow: {content: all, until: 2020-01-01}}"
    )
    assert result.returncode == 0
    assert "does not keep gen_ai.input.messages" in result.stderr
    assert "allow[0] lapsed on 2020-01-01" in result.stderr


def test_schema_accepts_what_the_server_does_and_refuses_a_typo():
    schema = json.loads(spanwarden("config", "schema").stdout)
    jsonschema.Draft202012Validator.check_schema(schema)
    jsonschema.validate(yaml.safe_load(EXAMPLE.replace("2027-03-01", "'2027-03-01'")), schema)
    with pytest.raises(jsonschema.ValidationError):
        jsonschema.validate({"audit": {"profle": "otel"}}, schema)
