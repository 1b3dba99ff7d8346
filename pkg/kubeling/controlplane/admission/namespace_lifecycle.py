"""NamespaceLifecycle: nothing is created in a namespace that is missing or on its way out."""

from kubekit.api.resources import LOCAL_SUBJECT_ACCESS_REVIEWS, NAMESPACES
from kubekit.apimachinery.errors import Forbidden, NotFound
from kubekit.apimachinery.objects import is_terminating
from kubekit.apiserver.admission import Plugin, Write
from kubeling.controlplane.context import ControlPlane

_IMMORTAL = ("default", "kube-system", "kube-public")


def plugin(plane: ControlPlane) -> Plugin:
    namespaces = plane.api.mirror(NAMESPACES)

    async def check(write: Write) -> None:
        if write.operation == "DELETE" and write.resource == NAMESPACES and write.name in _IMMORTAL:
            raise Forbidden.of(NAMESPACES, write.name, "this namespace may not be deleted")
        if write.operation != "CREATE" or not write.namespace or write.subresource:
            return
        if write.resource == LOCAL_SUBJECT_ACCESS_REVIEWS:
            return  # it is only a question, and a refusal would give away which namespaces exist
        namespace = await namespaces.find("", write.namespace)
        if namespace is None:
            raise NotFound.of(NAMESPACES, write.namespace)
        if is_terminating(namespace):
            message = f"namespace {write.namespace} is being terminated"
            cause = {"reason": "NamespaceTerminating", "message": message, "field": "metadata.namespace"}
            why = (
                f"unable to create new content in namespace {write.namespace} because it is being terminated"
            )
            raise write.refusal(why, causes=[cause])

    return Plugin(mutate=check)  # among the mutators, so that it speaks before any of them
