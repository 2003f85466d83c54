from collections import Counter

from spanwarden.conventions import catalogue


def test_no_key_is_catalogued_twice():
    assert [key for key, count in Counter(e.key for e in catalogue.ENTRIES).items() if count > 1] == []


def test_metadata_is_listed_by_exact_key():
    assert [e.key for e in catalogue.ENTRIES if "*" in e.key and e.treatment < catalogue.RECORD_CONTENT] == []


def test_facts_come_only_from_keys_that_redaction_keeps():
    kept = (catalogue.METADATA, catalogue.LABEL, catalogue.CODE)
    assert [key for key in catalogue.FACT_OF if catalogue.describe(key).treatment not in kept] == []


def test_application_insights_keys_are_not_vercels():
    assert not catalogue.describe("ai.cloud.role").traits & catalogue.GENAI
    assert catalogue.describe("ai.toolCall.name").traits & catalogue.GENAI
