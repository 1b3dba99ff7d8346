"""Wires kube-apiserver together: etcd, the cache, the kinds, and HTTPS in front."""

from kube_apiserver.app.options import ApiServerOptions, EtcdOptions
from kubekit.apimachinery.clock import REAL_CLOCK
from kubekit.apimachinery.config_files import ConfigError
from kubekit.apimachinery.errors import StatusError
from kubekit.apimachinery.tasks import background
from kubekit.apiserver.authentication import Authentication, client_certificate
from kubekit.apiserver.authorization import allow_authenticated
from kubekit.apiserver.endpoints.app import create_app
from kubekit.apiserver.registry.api import Api
from kubekit.apiserver.storage.cache import Cache
from kubekit.apiserver.storage.etcd import Etcd
from kubekit.apiserver.storage.store import Store
from kubekit.component_base.serving import serve
from kubeling.controlplane.context import ControlPlane, Settings
from kubeling.controlplane.kinds import install_kinds
from kubeling.controlplane.kubelet_client import KubeletClient
from kubeling.controlplane.system_objects import ensure_system_objects

_ETCD_PATIENCE_SECONDS = 5


async def run(options: ApiServerOptions) -> None:
    listener = options.serving.listen()
    cache = await _open_storage(options.etcd)
    api = Api(cache)
    plane = ControlPlane(api, _settings(options), KubeletClient(api, options.kubelets.access()))
    install_kinds(plane)

    async def check_etcd() -> str | None:
        try:
            return None if await cache.reach(await cache.latest_version()) else "the cache is behind etcd"
        except StatusError as error:
            return error.message

    authentication = Authentication([client_certificate], allow_anonymous=True)
    app = create_app(api, authentication, allow_authenticated, ready={"etcd": check_etcd})
    if options.etcd.etcd_compaction_interval > 0:
        plane.jobs.append(lambda: cache.compact_periodically(options.etcd.etcd_compaction_interval))
    async with background(cache.run()):
        await ensure_system_objects(plane)
        async with background(*(job() for job in plane.jobs)):
            await serve(app, listener, options.serving.tls_context(), end_streams=cache.close_watchers)


def _settings(options: ApiServerOptions) -> Settings:
    return Settings(
        advertise_address=str(options.advertise_address or options.serving.bind_address),
        secure_port=options.serving.secure_port,
        service_range=options.service_cluster_ip_range,
        allow_privileged=options.allow_privileged,
    )


async def _open_storage(options: EtcdOptions) -> Cache:
    """etcd may be starting beside us, so it gets a few seconds."""
    deadline = REAL_CLOCK.monotonic() + _ETCD_PATIENCE_SECONDS
    cache = None
    while True:
        try:
            cache = cache or Cache(Store(Etcd(options.config()), options.etcd_prefix))
            await cache.store.open()
            await cache.load()
            return cache
        except (StatusError, OSError) as error:
            if REAL_CLOCK.monotonic() > deadline:
                servers = ", ".join(options.etcd_servers)
                raise ConfigError(f"cannot reach etcd at {servers} (--etcd-servers): {error}") from None
            await REAL_CLOCK.sleep(0.05)
