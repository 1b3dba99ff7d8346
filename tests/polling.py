import time


def eventually(probe, timeout=60):
    """For what no watch reports, such as a file or a process. Returns the probe's first true result."""
    deadline = time.monotonic() + timeout
    while not (result := probe()):
        assert time.monotonic() < deadline, f"not within {timeout} s; last: {result!r}"
        time.sleep(0.1)
    return result
