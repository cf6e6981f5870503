import pytest

from loadtest.figures import formats
from tests.rig.commands import lines

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("data")]


def test_every_file_reads_with_the_counts_that_it_has_and_nothing_left_out(caplog):
    files = formats.files()
    assert len(files) == 89
    assert {f: formats.as_read(f) for f in files} == {f: formats.in_file(f) for f in files}
    # That subagent's file starts at its first reply.
    (warning,) = caplog.messages
    assert "claude-code/subagent.jsonl: no task was found" in warning


def test_a_file_of_each_format_replays():
    files = {file.parent.name: file for file in reversed(formats.files())}.values()
    steps = [line["file"] for line in lines("replay", *files) if line["step"]]
    assert steps == [str(file) for file in files for _ in range(formats.in_file(file).steps)]
