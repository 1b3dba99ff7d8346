"""Reading a container's log file."""

import pytest

from kubekit.apimachinery.times import parse_time
from kubeling.kubelet.runtime.logs import LogRequest, read_log

LOG = (
    b"2025-01-01T00:00:01.5Z stdout F one\n"
    b"2025-01-01T01:00:02+01:00 stderr P tw\n"
    b"2025-01-01T00:00:02Z stderr F o\n"
    b"2025-01-01T00:00:03Z stdout F \n"
    b"2025-01-01T00:00:04Z stdout F f\xffur\n"
    b"2025-01-01T00:00:05Z stdout F not yet who"
)


@pytest.mark.parametrize(
    ("asked", "expected"),
    [
        (LogRequest(), b"one\ntwo\n\nf\xffur\n"),
        (LogRequest(follow=True), b"one\ntwo\n\nf\xffur\n"),
        (LogRequest(tail_lines=2), b"\nf\xffur\n"),
        (LogRequest(tail_lines=0), b""),
        (LogRequest(limit_bytes=5), b"one\nt"),
        (LogRequest(since=parse_time("2025-01-01T00:00:03Z")), b"\nf\xffur\n"),
        (
            LogRequest(timestamps=True, limit_bytes=70),
            b"2025-01-01T00:00:01.500000000Z one\n2025-01-01T00:00:02.000000000Z two\n",
        ),
    ],
)
async def test_parts_are_joined_and_limits_kept(tmp_path, asked, expected):
    async def is_running():
        return False

    (tmp_path / "0.log").write_bytes(LOG)
    assert b"".join([chunk async for chunk in read_log(tmp_path / "0.log", asked, is_running)]) == expected


@pytest.mark.parametrize(("tail", "count"), [(5, 5), (None, 10)])
async def test_what_a_busy_container_writes_meanwhile_is_left_out(tmp_path, tail, count):
    line = b"2030-01-01T00:00:00Z stdout F x\n"
    (tmp_path / "0.log").write_bytes(line * 10)
    text = b""
    async for chunk in read_log(tmp_path / "0.log", LogRequest(tail_lines=tail), None):
        text += chunk
        if len(text) < 1000:
            with (tmp_path / "0.log").open("ab") as log:
                log.write(line * 10)
    assert text == b"x\n" * count
