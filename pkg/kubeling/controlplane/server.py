"""The API server, put together. Start here to see what it is made of.

`build_api_server` is given its options and a storage backend, and returns an ASGI application. It opens no
socket, so the same server stands behind HTTPS in `kube-apiserver` and is called directly in a test.

A request passes, in this order: the audit log, authentication, authorization (`kubekit.apiserver.guard`), the
verb's handler (`kubekit.apiserver.endpoints.verbs`), admission and validation
(`kubekit.apiserver.registry.writes`), and storage.

Upstream's twin is `CreateServerChain`, in cmd/kube-apiserver/app.
"""

import contextlib
from collections.abc import AsyncIterator, Iterator
from functools import partial

from starlette.types import ASGIApp, Receive, Scope, Send

from kubekit.api.resources import API_SERVICES
from kubekit.apimachinery.klog import get_logger
from kubekit.apimachinery.tasks import Job, background
from kubekit.apiserver.authentication import Authentication
from kubekit.apiserver.endpoints.app import create_app
from kubekit.apiserver.fault_injection.changes import ObservedStore
from kubekit.apiserver.fault_injection.injector import Injector
from kubekit.apiserver.limits import Limits
from kubekit.apiserver.registry.api import Api
from kubekit.apiserver.storage.backend import Backend, StorageFull
from kubekit.apiserver.storage.cache import Cache
from kubekit.apiserver.storage.encryption import Encryption
from kubekit.apiserver.storage.health import storage_problem
from kubekit.apiserver.storage.store import Damaged, Store
from kubeling.controlplane.access import Access
from kubeling.controlplane.admission import install_admission
from kubeling.controlplane.aggregation.front_proxy import certificate_authenticator, publish_trust
from kubeling.controlplane.aggregation.local import LocalServices
from kubeling.controlplane.aggregation.priorities import priority_of
from kubeling.controlplane.aggregation.remote import RemoteServices
from kubeling.controlplane.context import ControlPlane, Settings
from kubeling.controlplane.custom.controller import install_custom_resources
from kubeling.controlplane.endpoint_reconciler import EndpointReconciler
from kubeling.controlplane.history import is_edit_by_person, serve_history
from kubeling.controlplane.kinds import install_kinds
from kubeling.controlplane.kubelet_client import KubeletClient
from kubeling.controlplane.options import ControlPlaneOptions, port_range
from kubeling.controlplane.resource_metrics import install_resource_metrics
from kubeling.controlplane.scheduling import serve_scheduling

log = get_logger(__name__)


async def build_api_server(options: ControlPlaneOptions, backend: Backend) -> "ApiServer":
    """Loads all that the backend holds. Raises ConfigError, or a StatusError if the backend fails."""
    encryption = Encryption(options.storage.encryption_provider_config)
    store_type = ObservedStore if options.enable_fault_injection else Store
    store = store_type(backend, options.storage.etcd_prefix, encryption)
    await store.open()
    cache = Cache(store, worth_keeping=is_edit_by_person)
    await cache.load()
    return ApiServer(options, backend, _build_control_plane(options, Api(cache)))


class ApiServer:
    """An ASGI application. It answers for as long as `running` lasts."""

    def __init__(self, options: ControlPlaneOptions, backend: Backend, plane: ControlPlane) -> None:
        self.plane = plane
        self._options = options
        self._backend = backend
        self._cache = plane.api.cache
        self._audited = options.audit.middleware()
        self._injector = Injector(plane.api) if options.enable_fault_injection else None
        self._limits = Limits(
            options.max_requests_inflight, options.max_mutating_requests_inflight, options.request_timeout
        )
        self._app = self.app_with(plane.access.authenticate)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        await self._app(scope, receive, send)

    def app_with(self, authentication: Authentication) -> ASGIApp:
        """The same server, with another way of telling who the user is."""
        ready = {"etcd": partial(storage_problem, self._backend, self._cache)}
        authorizer = self.plane.access.authorize
        app = create_app(self.plane.api, authentication, authorizer, ready, self._limits, self._injector)
        return self._audited(app)

    def end_watches(self) -> None:
        self._cache.close_watchers()

    @contextlib.asynccontextmanager
    async def running(self) -> AsyncIterator[None]:
        """Makes the objects that every cluster has, and then runs the server's own loops."""
        async with background(self._cache.run()):
            reconciler = EndpointReconciler(self.plane)
            for prepare in reconciler.announce, *self.plane.preparations:
                try:
                    await prepare()
                except (Damaged, StorageFull) as error:
                    # We must serve all the same: the cure for both is that someone deletes objects.
                    log.error("Starting without one of the server's own objects", error)
            async with background(reconciler.run(), *self._loops()):
                try:
                    yield
                finally:
                    await reconciler.withdraw()

    def _loops(self) -> Iterator[Job]:
        storage = self._options.storage
        for job in self.plane.jobs:
            yield job()
        yield self._cache.expire_history(storage.history_ttl)
        if storage.etcd_compaction_interval > 0:
            yield self._cache.compact_periodically(storage.etcd_compaction_interval)


def _build_control_plane(options: ControlPlaneOptions, api: Api) -> ControlPlane:
    """Turns the generic server, which knows no kind, into Kubernetes' own."""
    settings = _settings(options)
    front_proxy = options.front_proxy
    client_ca_file = options.serving.client_ca_file

    access = Access(api, options.access, certificate_authenticator(front_proxy, client_ca_file))
    if access.account_tokens:
        own_url = f"https://{settings.advertise_address}:{settings.secure_port}"
        api.routers.append(access.account_tokens.discovery_routes(own_url))

    plane = ControlPlane(api, settings, KubeletClient(api, options.kubelets.access()), access)
    plane.webhook_clients.follows_redirects = options.enable_fault_injection
    plane.preparations.append(access.prepare)
    install_kinds(plane)
    if options.enable_metrics_api:
        install_resource_metrics(plane)
    install_custom_resources(plane)
    api.views["history"] = partial(serve_history, api, options.storage.history_ttl)
    api.views["scheduling"] = partial(serve_scheduling, plane)

    plane.preparations.append(partial(publish_trust, api, front_proxy, client_ca_file))
    plane.jobs.append(RemoteServices(plane, front_proxy).run)
    plane.jobs.append(LocalServices(api).run)
    api.priority_of = partial(priority_of, api.mirror(API_SERVICES))

    admission = options.admission
    install_admission(plane, admission.enable_admission_plugins, admission.disable_admission_plugins)
    return plane


def _settings(options: ControlPlaneOptions) -> Settings:
    return Settings(
        advertise_address=str(options.advertise_address or "127.0.0.1"),
        secure_port=options.serving.secure_port,
        service_range=options.service_cluster_ip_range,
        node_port_range=port_range(options.service_node_port_range),
        allow_privileged=options.allow_privileged,
        event_ttl=options.event_ttl,
        not_ready_toleration_seconds=options.admission.default_not_ready_toleration_seconds,
        unreachable_toleration_seconds=options.admission.default_unreachable_toleration_seconds,
        process_log_dir=options.process_log_dir,
        health_ports={
            "controller-manager": options.controller_manager_port,
            "scheduler": options.scheduler_port,
        },
    )
