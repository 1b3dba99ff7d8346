"""Runs kube-network-policy, with its port for health and metrics."""

from kube_network_policy.app.options import NetworkPolicyOptions
from kubekit.apimachinery.commands import CommandError, run_command
from kubekit.apimachinery.config_files import ConfigError
from kubekit.apimachinery.tasks import background
from kubekit.component_base.health import health_routes, metrics_route
from kubekit.component_base.options import split_address
from kubekit.component_base.routing import application
from kubekit.component_base.serving import listen, serve
from kubekit.component_helpers.policy_table import TABLE, closed_table
from kubeling.network_policy.agent import Agent, Settings


async def run(options: NetworkPolicyOptions) -> None:
    if options.cleanup:
        await _nft(f"add table {TABLE}\ndelete table {TABLE}\n")
        return
    assert options.cluster_cidr
    tables = await _nft("list tables\n")
    if options.close:
        if f"table {TABLE}\n" not in tables:
            await _nft(closed_table(options.cluster_cidr))
        return
    settings = Settings(options.node_name, options.cluster_cidr, options.cni_cache_dir / "results")
    async with options.client.connect("kube-network-policy") as client:
        agent = Agent(client, settings)

        async def in_step() -> str | None:
            return None if agent.is_ready else "the rules are not up to date"

        status = application(health_routes(ready={"rules": in_step}), metrics_route())
        listener = listen(*split_address(options.healthz_bind_address), "--healthz-bind-address")
        async with background(serve(status, listener)):
            await client.wait_until_serving()
            await agent.run()


async def _nft(script: str) -> str:
    try:
        return await run_command("nft", "-f", "-", stdin=script)
    except CommandError as error:
        raise ConfigError(f"this needs root, and the package nftables: {error}") from None
