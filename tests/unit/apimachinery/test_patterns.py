import os
import signal
from pathlib import Path

import pytest

from kubekit.apimachinery.pattern_process import CompiledPattern
from kubekit.apimachinery.patterns import MAX_LENGTH, compile_pattern


def test_one_beyond_ascii_is_tried_in_the_other_process_first():
    assert compile_pattern("[a-zäöü]+").find_all("für 1 bär") == ["für", "bär"]


def test_an_everyday_pattern_is_used_on_the_spot():
    pattern = compile_pattern(r"[a-z]([-a-z0-9]{0,61}[a-z0-9])?")
    assert isinstance(pattern, CompiledPattern)
    assert pattern.search("-a-")
    assert pattern.find_all("a b c", 2) == ["a", "b"]


@pytest.mark.parametrize(
    "pattern, matching, other",
    [
        (r"^\pL{1000}$", "é" * 1000, "é" * 999),
        (r"^[\p{L}\p{N} _.:/=+\-@]{0,256}$", "größe=1", "a;b"),
        ("^" + "[a-c]{1000}" * 60 + "$", "b" * 60_000, "b" * 59_999),
    ],
    ids=["letters", "tag", "repeats"],
)
def test_one_that_is_slow_to_compile_gives_the_same_answers_from_another_process(pattern, matching, other):
    compiled = compile_pattern(pattern)
    assert not isinstance(compiled, CompiledPattern)
    assert compiled.find_all(matching) == [matching]
    assert not compiled.search(other)


@pytest.mark.parametrize(
    "pattern, cause",
    [
        ("(?=x)", "invalid perl operator"),
        (r"\p{Nothing}", "invalid character class"),
        (r"\pL{1000}" * 10, "too large"),
        ("a" * (MAX_LENGTH + 1), "longer than"),
    ],
    ids=["syntax", "class", "size", "length"],
)
def test_a_bad_pattern_is_refused_with_its_cause(pattern, cause):
    with pytest.raises(ValueError, match=cause):
        compile_pattern(pattern)


def test_the_other_process_is_replaced_when_it_has_been_killed():
    letters = compile_pattern(r"\pL{1,100}")
    children = [
        pid for file in Path("/proc/self/task").glob("*/children") for pid in file.read_text().split()
    ]
    [pid] = [int(pid) for pid in children if b"pattern_process" in Path(f"/proc/{pid}/cmdline").read_bytes()]
    os.kill(pid, signal.SIGKILL)
    os.waitid(os.P_PID, pid, os.WEXITED | os.WNOWAIT)
    assert letters.find_all("1é2") == ["é"]
