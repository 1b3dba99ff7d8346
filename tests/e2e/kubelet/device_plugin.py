"""A device plugin with two healthy widgets and a broken one. Its messages are built from the API's field numbers."""

import concurrent.futures
import threading

import grpc

FOLDER = "/var/lib/kubelet/device-plugins"


def field(number, *parts):
    content = b"".join(part.encode() if isinstance(part, str) else part for part in parts)
    return bytes([number << 3 | 2, len(content)]) + content


def list_and_watch(_request, _context):
    devices = {"w1": "Healthy", "w2": "Healthy", "w3": "Unhealthy"}
    yield b"".join(field(1, field(1, name), field(2, health)) for name, health in devices.items())
    threading.Event().wait()


def allocate(request, _context):
    chosen = ",".join(name for name in ("w1", "w2", "w3") if name.encode() in request)
    variable = field(1, field(1, "WIDGETS"), field(2, chosen))
    return field(1, variable, field(3, field(1, "/dev/widget"), field(2, "/dev/zero"), field(3, "r")))


methods = {
    "ListAndWatch": grpc.unary_stream_rpc_method_handler(list_and_watch),
    "Allocate": grpc.unary_unary_rpc_method_handler(allocate),
    "GetDevicePluginOptions": grpc.unary_unary_rpc_method_handler(lambda *_: b""),
}
server = grpc.server(
    concurrent.futures.ThreadPoolExecutor(),
    [grpc.method_handlers_generic_handler("v1beta1.DevicePlugin", methods)],
)
server.add_insecure_port(f"unix://{FOLDER}/widgets.sock")
server.start()
register = grpc.insecure_channel(f"unix://{FOLDER}/kubelet.sock").unary_unary(
    "/v1beta1.Registration/Register"
)
register(
    field(1, "v1beta1") + field(2, "widgets.sock") + field(3, "example.com/widget"),
    wait_for_ready=True,
    timeout=30,
)
server.wait_for_termination()
