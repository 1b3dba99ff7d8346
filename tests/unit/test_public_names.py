"""What users import. A name or a parameter may be added here, but none may go without an upgrade step."""

import inspect
from importlib import import_module

import pytest

from kubekit.api.resource import Resource
from kubekit.client.events import EventRecorder
from kubekit.client.informer import Informers
from kubekit.controller import Context, Controller

OBJECTS = {
    "apply": "manifest strict",
    "apply_yaml": "source",
    "create": "manifest strict",
    "delete": "kind name grace_seconds propagation",
    "diagnosis": "",
    "finish_pod": "name exit_code",
    "get": "kind name",
    "helm": "arguments stdin check timeout",
    "kubectl": "arguments stdin check timeout",
    "list": "kind labels fields",
    "logs": "pod container previous tail",
    "patch": "kind name patch subresource content_type strict",
    "request": "method path body",
    "script_pods": "labels image exit_code exit_after failing_probe",
    "wait": "kind name until timeout",
    "wait_all": "kind until labels fields timeout",
    "wait_for_log": "pod until container timeout",
    "wait_gone": "kind name timeout",
    "wait_async": "kind name until timeout",
    "wait_all_async": "kind until labels fields timeout",
    "wait_for_log_async": "pod until container timeout",
    "wait_gone_async": "kind name timeout",
    "within": "namespace",
}
PUBLIC = {
    "kubeling.testing": {
        "ApiError": {},
        "Call": {},
        "Cluster": OBJECTS
        | {
            "add_node": "cpu memory zone hollow mounts",
            "advance": "seconds",
            "close": "",
            "command_on": "node argv",
            "controllers_off": "names",
            "directory": "",
            "explore": "command scenario replay patience workers",
            "heal_node": "name",
            "load_images": "archive name",
            "partition_node": "name",
            "remove_node": "name",
            "reset": "",
            "restart": "component flags",
            "start": "nodes hollow_nodes control_planes fast faults flags controller_files without"
            " swap mounts max_memory max_processes isolated proxy_mode",
            "start_node": "name",
            "status": "",
            "stop_node": "name",
            "temporary_namespace": "",
            "user": "name groups",
            "webhook": "handler service",
            "webhook_address": "port service",
        },
        "ExplorationError": {},
        "Fault": {"strikes": ""},
        "FaultNeverStruck": {},
        "Finding": {},
        "LabError": {},
        "LeftBehind": {},
        "Objects": OBJECTS,
        "Simulation": {
            "add_fault": "kind at target seconds",
            "add_node": "name cpu memory pods labels at",
            "add_pod": "name at runs_for cpu memory priority labels spec",
            "add_random_faults": "count until",
            "apply": "manifest at",
            "delete": "manifest at",
            "run": "seconds sample_every",
        },
        "SimulationResult": {},
        "StatusError": {},
        "User": {
            "calls": "",
            "delayed": "seconds verbs resources times optional",
            "failing": "code verbs resources times optional",
            "losing_answers": "verbs resources times optional",
            "missing_events": "resources optional",
            "needed_rules": "",
            "stale_watches": "resources optional",
        },
        "WaitTimeout": {},
        "WebhookAddress": {"client_config": "path"},
    },
    "kubeling.scheduler.plugin_api": {
        "MAX_SCORE": {},
        "Cluster": {"placed_pods": "namespace labels"},
        "Node": {},
        "Plugin": {
            "bind": "pod node_name",
            "filter": "pod node",
            "permit": "pod node_name",
            "post_bind": "pod node_name",
            "post_filter": "pod reasons",
            "pre_bind": "pod node_name",
            "pre_enqueue": "pod",
            "pre_filter": "pod",
            "queue_sort": "pod",
            "reserve": "pod node_name",
            "reuse_key": "pod",
            "score": "pod node",
            "unreserve": "pod node_name",
        },
        "Pod": {},
    },
    "kubekit.controller": {
        "Context": {},
        "Controller": {
            "catch_up": "",
            "concerns": "old new",
            "follow": "resource keys_of only fields",
            "gone": "key",
            "informer": "resource fields",
            "reconcile": "obj",
            "revisit": "obj delay punctual",
            "run": "",
            "side_work": "",
            "space_out": "obj objects_read",
            "sync": "key",
            "watch": "source keys_of only",
            "write_status": "obj status",
        },
        "Loop": {"run": "", "side_work": "", "sync": "key", "watch": "source keys_of only"},
    },
}


def described(thing):
    """A class's public methods and properties, each with the names of its parameters."""
    members = {}
    for name, member in inspect.getmembers(thing) if inspect.isclass(thing) else ():
        if name.startswith("_") or issubclass(thing, BaseException):
            continue
        if inspect.isfunction(member) or inspect.ismethod(member):
            members[name] = " ".join(each for each in inspect.signature(member).parameters if each != "self")
        elif isinstance(member, property):
            members[name] = ""
    return members


@pytest.mark.parametrize("module_name", PUBLIC)
def test_the_public_names_are_these(module_name):
    module = import_module(module_name)
    assert {name: described(getattr(module, name)) for name in module.__all__} == PUBLIC[module_name]


@pytest.mark.virtual_time
async def test_a_controller_has_what_its_manual_promises(api):
    resource = Resource(group="example.com", version="v1", kind="Widget", plural="widgets", namespaced=True)
    controller = Controller(Context("test", api, EventRecorder(api, "test"), Informers(api)), resource)
    assert controller.rules == ()
    for part, methods in {
        controller.cache: "get all",
        controller.events: "normal warning",
        controller.client: "get list create update patch apply delete",
    }.items():
        assert all(callable(getattr(part, name)) for name in methods.split())
