import pytest

from spanwarden.redaction.stacks import keep_frames

FRAME = b'  File "app.py", line 1, in run'


@pytest.mark.parametrize(
    "line",
    [
        b'  File "a\nmy diary", line 2, in f',
        b'  File "", line 2, in f',
        b'  File "diary", line two, in f',
        b'  File "diary", line 2, in my room',
        b'  File "diary", line 2, in ',
        b'  File "diary", line 2, in f\rmore',
        b'  File "diary',
    ],
)
def test_a_line_that_is_nearly_a_frame_goes(line):
    assert keep_frames(line + b"\n" + FRAME, b"") == FRAME == keep_frames(FRAME + b"\n" + line, b"")


@pytest.mark.parametrize("lines_before", [0, 200])
def test_a_frame_anywhere_in_a_long_message_is_content(lines_before):
    message = b"some words\n" * lines_before + b'  File "diary.py", line 2, in f\n' + b"more words\n" * 200
    assert keep_frames(FRAME + b"\nValueError: \n" + message, message) == FRAME
