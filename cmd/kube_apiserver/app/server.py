"""Wires kube-apiserver together: etcd, the cache, the kinds, and HTTPS in front."""

import contextlib
import socket
from functools import partial

from kube_apiserver.app.options import ApiServerOptions, EtcdOptions, port_range
from kubekit.apimachinery.clock import REAL_CLOCK
from kubekit.apimachinery.config_files import ConfigError
from kubekit.apimachinery.errors import ServiceUnavailable, StatusError, Timeout
from kubekit.apimachinery.klog import get_logger
from kubekit.apimachinery.tasks import background
from kubekit.apiserver.authentication import Authentication
from kubekit.apiserver.endpoints.app import create_app
from kubekit.apiserver.faults import Faults
from kubekit.apiserver.insecure_port import local_administrator
from kubekit.apiserver.limits import Limits
from kubekit.apiserver.registry.api import Api
from kubekit.apiserver.storage.cache import Cache
from kubekit.apiserver.storage.encryption import Encryption
from kubekit.apiserver.storage.etcd import Etcd
from kubekit.apiserver.storage.store import Damaged, Store
from kubekit.apiserver.storage.upkeep import keep_reclaiming_space, storage_problem
from kubekit.component_base.serving import listen, serve
from kubeling.controlplane.access import Access
from kubeling.controlplane.admission import install_admission
from kubeling.controlplane.aggregation.front_proxy import certificate_authenticator, publish_trust
from kubeling.controlplane.aggregation.local import register_local_services
from kubeling.controlplane.aggregation.remote import RemoteServices
from kubeling.controlplane.context import ControlPlane, Settings
from kubeling.controlplane.custom.controller import install_custom_resources
from kubeling.controlplane.history import serve_history
from kubeling.controlplane.kinds import install_kinds
from kubeling.controlplane.kubelet_client import KubeletClient
from kubeling.controlplane.presence import Presence
from kubeling.controlplane.resource_metrics import install_resource_metrics
from kubeling.controlplane.scheduling import serve_scheduling

log = get_logger(__name__)

_ETCD_PATIENCE_SECONDS = 5


async def run(options: ApiServerOptions) -> None:
    listener = options.serving.listen()
    insecure_listener = options.insecure_port and listen(
        options.insecure_bind_address, options.insecure_port, "--insecure-port"
    )
    audited = options.audit.middleware()
    etcd, cache = await _open_storage(options.etcd)
    api = Api(cache)
    front_proxy, client_ca_file = options.front_proxy, options.serving.client_ca_file
    settings = _settings(options)
    access = Access(api, options.access, certificate_authenticator(front_proxy, client_ca_file))
    if access.account_tokens:
        api.routers.append(
            access.account_tokens.discovery_routes(
                f"https://{settings.advertise_address}:{settings.secure_port}"
            )
        )
    plane = ControlPlane(api, settings, KubeletClient(api, options.kubelets.access()), access)
    plane.preparations.append(access.prepare)
    install_kinds(plane)
    install_resource_metrics(plane)
    install_custom_resources(plane)
    api.views.update(
        history=partial(serve_history, api, options.etcd.history_ttl),
        scheduling=partial(serve_scheduling, plane),
    )
    plane.preparations.append(partial(publish_trust, api, front_proxy, client_ca_file))
    plane.jobs += [RemoteServices(plane, front_proxy).run, partial(register_local_services, api)]
    install_admission(
        plane, options.admission.enable_admission_plugins, options.admission.disable_admission_plugins
    )
    ready = {"etcd": partial(storage_problem, etcd, cache)}
    limits = Limits(
        options.max_requests_inflight, options.max_mutating_requests_inflight, options.request_timeout
    )
    app_for = partial(create_app, api, authorizer=access.authorize, ready=ready, limits=limits)
    if options.enable_fault_injection:
        app_for = partial(app_for, faults=Faults())
    if insecure_listener:
        log.warning(
            "The insecure port is open: every user of this machine is an administrator",
            port=options.insecure_port,
        )
        plane.jobs.append(
            lambda: serve(audited(app_for(Authentication([local_administrator], False))), insecure_listener)
        )
    if options.etcd.etcd_compaction_interval > 0:
        plane.jobs.append(lambda: cache.compact_periodically(options.etcd.etcd_compaction_interval))
    plane.jobs.append(partial(cache.expire_history, options.etcd.history_ttl))
    if options.etcd.etcd_reclaim_space:
        plane.jobs.append(partial(keep_reclaiming_space, etcd))
    async with background(cache.run()):
        presence = Presence(plane)
        for prepare in presence.announce, *plane.preparations:
            try:
                await prepare()
            except Damaged as error:  # we must serve, so that it can be deleted
                log.error("Starting without one of the server's own objects", error)
            except (ServiceUnavailable, Timeout) as error:
                if not etcd.full:  # if it is, we must serve, so that objects can be deleted
                    raise _unreachable(options.etcd, error) from None
                log.error("Starting without a write", error)
        async with background(presence.run(), *(job() for job in plane.jobs)):
            try:
                await serve(
                    audited(app_for(access.authenticate)),
                    listener,
                    options.serving.tls_context(front_proxy.authority()),
                    cache.close_watchers,
                )
            finally:
                await presence.withdraw()


def _settings(options: ApiServerOptions) -> Settings:
    return Settings(
        advertise_address=str(options.advertise_address or _own_address(options)),
        secure_port=options.serving.secure_port,
        service_range=options.service_cluster_ip_range,
        node_port_range=port_range(options.service_node_port_range),
        allow_privileged=options.allow_privileged,
        event_ttl=options.event_ttl,
        not_ready_toleration_seconds=options.admission.default_not_ready_toleration_seconds,
        unreachable_toleration_seconds=options.admission.default_unreachable_toleration_seconds,
    )


def _own_address(options: ApiServerOptions) -> str:
    """The address that we listen on or, if that is all of them, the one on the default route."""
    if not options.serving.bind_address.is_unspecified:
        return str(options.serving.bind_address)
    with socket.socket(type=socket.SOCK_DGRAM) as probe, contextlib.suppress(OSError):
        probe.connect(("192.0.2.1", 9))  # only looks up the route: nothing is sent
        return str(probe.getsockname()[0])
    return "127.0.0.1"


async def _open_storage(options: EtcdOptions) -> tuple[Etcd, Cache]:
    """etcd may be starting beside us, so it gets a few seconds."""
    deadline = REAL_CLOCK.monotonic() + _ETCD_PATIENCE_SECONDS
    try:
        etcd = Etcd(options.config())
    except ValueError as error:
        raise ConfigError(f"--etcd-cafile, --etcd-certfile, --etcd-keyfile: {error}") from None
    cache = Cache(Store(etcd, options.etcd_prefix, Encryption(options.encryption_provider_config)))
    while True:
        try:
            await cache.store.open()
            await cache.load()
            return etcd, cache
        except StatusError as error:
            if REAL_CLOCK.monotonic() > deadline:
                raise _unreachable(options, error) from None
            await REAL_CLOCK.sleep(0.05)


def _unreachable(options: EtcdOptions, error: StatusError) -> ConfigError:
    return ConfigError(f"cannot reach etcd at {', '.join(options.etcd_servers)} (--etcd-servers): {error}")
