import json

from tests.support import captures
from tests.support.builders import span, traces
from tests.support.tools import spanwarden


def write(path, *spans):
    path.write_bytes(traces(*spans).SerializeToString())
    return path


def test_a_capture_and_its_redacted_copy_are_the_same():
    folder = captures.FOLDER / "pydantic-ai"
    result = spanwarden("diff", folder, "-", stdin=spanwarden("redact", folder).stdout.encode())
    assert (result.returncode, result.stdout.endswith("No differences.\n")) == (0, True)


def test_like_differences_share_a_line_unless_all_are_asked_for(tmp_path):
    before = write(tmp_path / "before", *(span("step", id=number) for number in range(1, 31)))
    after = write(tmp_path / "after", span("step", id=1))
    result = spanwarden("diff", before, after)
    assert result.returncode == 1
    assert "lost: spans were lost (29)" in result.stdout and "and 28 more like it" in result.stdout
    assert spanwarden("diff", before, after, "--all").stdout.count("it never came out") == 29


def test_json_gives_the_kind_and_the_ids(tmp_path):
    before, after = write(tmp_path / "before", span("a", id=1)), write(tmp_path / "after", span("b", id=1))
    document = json.loads(spanwarden("diff", before, after, "--format", "json").stdout)
    [difference] = document["differences"]
    assert (document["same"], difference["kind"], difference["span_id"]) == (False, "renamed", f"{1:016x}")


def test_no_spans_before_is_no_pass(tmp_path):
    path = tmp_path / "empty.json"
    path.write_text('{"resourceSpans": []}')
    assert spanwarden("diff", path, path).returncode == 2


def test_an_empty_output_file_means_that_all_was_lost(tmp_path):
    (tmp_path / "after").touch()
    result = spanwarden("diff", write(tmp_path / "before", span("a")), tmp_path / "after")
    assert (result.returncode, "lost" in result.stdout) == (1, True)
