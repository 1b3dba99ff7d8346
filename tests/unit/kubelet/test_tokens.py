from types import SimpleNamespace

from tests.unit.client.memory_api import MemoryApi

from kubekit.apimachinery.clock import FakeClock
from kubekit.apimachinery.errors import Unreachable
from kubekit.apimachinery.times import format_time
from kubeling.kubelet.api_objects import ApiObjects

POD = {"metadata": {"namespace": "ns", "name": "x", "uid": "1"}, "spec": {}}


async def test_a_pods_token_is_renewed_before_it_expires_and_kept_while_that_fails():
    clock, tokens = FakeClock(), ["first", "second"]

    class Issuer(MemoryApi):
        async def request(self, *_):
            if not tokens:
                raise Unreachable("down")
            return {"status": {"token": tokens.pop(0), "expirationTimestamp": format_time(clock.now() + 600)}}

    objects = ApiObjects(Issuer(clock), SimpleNamespace(create_task=lambda job: job.close()), print, clock)
    for seconds, expected in (0, "first"), (479, "first"), (1, "second"), (500, "second"):
        await clock.advance(seconds)
        assert await objects.token(POD, {"expirationSeconds": 600}) == expected
