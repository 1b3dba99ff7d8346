import ssl
import subprocess
import sys
import tracemalloc

import pytest

from kubekit.component_base.garbage import read_tls_in_small_blocks

# Every hundredth block stays, so that the heap cannot just shrink from its end.
SCRIPT = """
from kubekit.component_base.garbage import release_free_pages

def resident():
    return int(open("/proc/self/statm").read().split()[1]) * 4096

blocks = [b"x" * (64_000 + n) for n in range(1001)]
blocks = blocks[::100]
before = resident()
release_free_pages()
print(before - resident())
"""


def test_freed_pages_amid_the_heap_go_back_to_the_system():
    assert int(subprocess.check_output([sys.executable, "-c", SCRIPT], timeout=60)) > 50_000_000


def test_a_read_of_tls_allocates_no_more_than_a_record(monkeypatch):
    monkeypatch.setattr(ssl.SSLContext, "sslobject_class", ssl.SSLObject)
    read_tls_in_small_blocks()
    connection = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER).wrap_bio(ssl.MemoryBIO(), ssl.MemoryBIO(), True)
    tracemalloc.start()
    try:
        with pytest.raises(ssl.SSLWantReadError):
            connection.read(256 * 1024)
        _, peak = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()
    assert peak < 32 * 1024
