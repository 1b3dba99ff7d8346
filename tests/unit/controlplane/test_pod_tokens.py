import base64
import json

import pytest

from kubekit.api.resources import PODS, SERVICE_ACCOUNTS, TOKEN_REVIEWS
from kubekit.apimachinery import clock
from kubekit.apimachinery.times import parse_time
from kubeling.testing.in_process import InProcessCluster

pytestmark = pytest.mark.virtual_time

OF_A_POD = {"expirationSeconds": 3607, "boundObjectRef": {"apiVersion": "v1", "kind": "Pod", "name": "p"}}


@pytest.mark.parametrize(
    ("flags", "spec", "lasts"),
    [
        ([], OF_A_POD, 365 * 24 * 3600),
        ([], OF_A_POD | {"expirationSeconds": 3600}, 3600),
        ([], OF_A_POD | {"audiences": ["vault"]}, 3607),
        ([], {"expirationSeconds": 3607}, 3607),
        (["--service-account-extend-token-expiration=false"], OF_A_POD, 3607),
        (["--service-account-max-token-expiration=2h"], OF_A_POD, 7200),
    ],
)
async def test_only_the_token_that_every_pod_gets_is_stretched_and_it_ends_with_the_pod(flags, spec, lasts):
    async with InProcessCluster([], {"kube-apiserver": flags}).running() as cluster:
        client = cluster.client
        await client.create(SERVICE_ACCOUNTS, {"metadata": {"namespace": "default", "name": "app"}})
        pod_spec = {"serviceAccountName": "app", "containers": [{"name": "main", "image": "app"}]}
        await client.create(PODS, {"metadata": {"namespace": "default", "name": "p"}, "spec": pod_spec})
        path = SERVICE_ACCOUNTS.path("default", "app", "token")
        status = (await client.request("POST", path, {"spec": spec}))["status"]
        claims = json.loads(base64.urlsafe_b64decode(status["token"].split(".")[1] + "=="))
        assert claims["exp"] - claims["iat"] == lasts
        # The kubelet goes by this when it renews the token.
        assert parse_time(status["expirationTimestamp"]) == int(clock.now()) + spec["expirationSeconds"]

        await client.delete(PODS, "default", "p")
        review = await client.create(TOKEN_REVIEWS, {"spec": {"token": status["token"]}})
        assert review["status"].get("authenticated", False) == ("boundObjectRef" not in spec)
