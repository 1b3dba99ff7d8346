"""The flags of a program that is a client of the API server."""

import dataclasses
from collections.abc import Awaitable, Callable, Iterator
from pathlib import Path

from kubekit.apimachinery.config_files import ConfigError
from kubekit.client.config import ClientConfig, in_cluster_config, load_kubeconfig
from kubekit.client.leader_election import LeaderElection
from kubekit.client.rest import Client
from kubekit.component_base.options import Options, Period, flag
from kubekit.component_base.version import user_agent


class ClientOptions(Options):
    """API client flags"""

    kubeconfig: Path | None = flag(None, "The kubeconfig with the API server's address and our credentials.")
    master: str = flag("", "The API server's URL, in place of the one in the kubeconfig.")

    def problems(self) -> Iterator[str]:
        try:
            self.client_config()
        except ConfigError as error:
            yield from error.problems

    def client_config(self) -> ClientConfig:
        if self.master and not self.master.startswith(("https://", "http://")):
            raise ConfigError("--master must be a URL, such as https://127.0.0.1:6443")
        if self.kubeconfig is None:
            if config := ClientConfig(self.master.rstrip("/")) if self.master else in_cluster_config():
                return config
            raise ConfigError("--kubeconfig is required")
        config = load_kubeconfig(self.kubeconfig)
        return dataclasses.replace(config, server=self.master.rstrip("/") or config.server)

    def connect(self, program: str) -> Client:
        return Client(self.client_config(), user_agent(program))


class LeaderElectionOptions(Options):
    """Leader election flags"""

    leader_elect: bool = flag(True, "Work only while holding a Lease, so that several copies can run.")
    leader_elect_lease_duration: Period = flag(
        "15s", "How long others wait before they take a silent leader's place."
    )
    leader_elect_renew_deadline: Period = flag("10s", "How long a leader goes on without a renewal.")
    leader_elect_retry_period: Period = flag("2s", "The time between attempts to take or renew the Lease.")
    leader_elect_resource_name: str = flag("", "The name of the Lease.")
    leader_elect_resource_namespace: str = flag("kube-system", "The namespace of the Lease.")

    def problems(self) -> Iterator[str]:
        if self.leader_elect_renew_deadline >= self.leader_elect_lease_duration:
            yield "--leader-elect-renew-deadline must be shorter than --leader-elect-lease-duration"
        if self.leader_elect_retry_period >= self.leader_elect_renew_deadline:
            yield "--leader-elect-retry-period must be shorter than --leader-elect-renew-deadline"

    async def run_as_leader(self, client: Client, lead: Callable[[], Awaitable[object]]) -> None:
        if not self.leader_elect:
            await lead()
            return
        # On a connection of its own, so that a renewal never waits behind the leader's work.
        async with client.on_own_connections() as own:
            await LeaderElection(
                own,
                self.leader_elect_resource_namespace,
                self.leader_elect_resource_name,
                self.leader_elect_lease_duration,
                self.leader_elect_renew_deadline,
                self.leader_elect_retry_period,
            ).run(lead)
