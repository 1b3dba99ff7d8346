"""What the commands do while the cluster is between leaders."""

import click
import pytest

from kubekit.apimachinery.errors import InternalError, ServiceUnavailable
from kubeling_cli.cluster import Cluster


def failing(*errors):
    remaining = list(errors)

    async def job(reader):
        if remaining:
            raise remaining.pop(0)
        return await reader.client.request("GET", "/version")

    return job


def test_a_question_is_asked_again_if_the_server_invites_it(cluster):
    election, chosen = ServiceUnavailable("leader changed", retryAfterSeconds=1), Cluster(cluster.kubeconfig)
    assert chosen.run(failing(election, election))["minor"] == "34"
    with pytest.raises(click.ClickException, match="leader changed"):
        chosen.run(failing(election, election, election))
    with pytest.raises(click.ClickException, match="broken"):
        chosen.run(failing(InternalError("broken")))
