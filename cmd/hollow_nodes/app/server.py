"""Wires hollow-nodes together: the fleet, and one server in the place of all its kubelets'."""

from fastapi import APIRouter
from starlette.responses import PlainTextResponse, Response

from hollow_nodes.app.options import HollowOptions
from hollow_nodes.app.shards import run_shard, wait_for_end_of_first_shard
from kubekit.apimachinery.config_files import ConfigError
from kubekit.apimachinery.errors import BadRequest
from kubekit.apimachinery.tasks import run_all, run_until_first_ends
from kubekit.apiserver.status_server import serve_status
from kubeling.kubelet.hollow.fleet import Fleet
from kubeling.kubelet.hollow.kubelet import shared_config

_NO_PROCESS = "this pod is on a hollow node, where containers are simulated and no process runs"
_routes = APIRouter()


async def run(options: HollowOptions) -> None:
    try:
        options.root_dir.mkdir(0o750, parents=True, exist_ok=True)
    except OSError as error:
        raise ConfigError(f"--root-dir: cannot make {options.root_dir}: {error.strerror}") from None
    config = shared_config(
        options.root_dir.resolve(),
        str(options.node_ip),
        options.serving.secure_port,
        options.node_lease_duration_seconds,
    )
    fleet = Fleet(options.client.connect("hollow-nodes"), config, options.shard, options.processes)
    if options.shard == 0:
        others = map(run_shard, range(1, options.processes))
        await run_all(serve_status(options.serving, routes=[_routes]), fleet.run(), *others)
    else:
        await run_until_first_ends(fleet.run(), wait_for_end_of_first_shard())


@_routes.get("/containerLogs/{container:path}")
async def _log() -> Response:
    return PlainTextResponse(f"[{_NO_PROCESS}]\n")


@_routes.api_route("/{anything:path}", methods=["GET", "POST"])
async def _refuse() -> Response:
    raise BadRequest(_NO_PROCESS)
