"""Two things that CRI in containerd 1.6 lacks and its own API has: exit events, and images' labels."""

import contextlib
from collections.abc import AsyncIterator

from kubekit.rpc.errors import GrpcError
from kubeling.kubelet.protos import message_classes
from kubeling.kubelet.runtime.connection import failure_of, open_channel

_CRI_NAMESPACE = {"containerd-namespace": "k8s.io"}
# Only the fields that we use.
_MESSAGES = {
    "Filters": "1:filters:[]string",
    "Envelope": "4:event:Packed",
    "Packed": "2:exit:TaskExit",
    "TaskExit": "1:container_id:string 2:process_id:string",
    "ImageList": "1:images:[]Image",
    "Image": "1:name:string",
}


class Containerd:
    """Each method raises RuntimeFailure."""

    def __init__(self, endpoint: str) -> None:
        channel = open_channel(endpoint, _CRI_NAMESPACE)
        classes = message_classes(_MESSAGES)
        self._filters = classes["Filters"]
        encode = self._filters.SerializeToString
        self._subscribe = channel.unary_stream(
            "/containerd.services.events.v1.Events/Subscribe", encode, classes["Envelope"].FromString
        )
        self._list_images = channel.unary_unary(
            "/containerd.services.images.v1.Images/List", encode, classes["ImageList"].FromString
        )

    async def exits(self) -> AsyncIterator[str]:
        """The IDs of containers and sandboxes, as their main processes end."""
        request = self._filters(filters=['topic=="/tasks/exit",namespace=="k8s.io"'])
        try:
            async with contextlib.aclosing(self._subscribe(request)) as envelopes:
                async for envelope in envelopes:
                    ended = envelope.event.exit
                    if ended.container_id == ended.process_id:
                        yield ended.container_id
        except GrpcError as error:
            raise failure_of(error) from None

    async def pinned_images(self) -> set[str]:
        request = self._filters(filters=['labels."io.cri-containerd.pinned"==pinned'])
        try:
            return {image.name for image in (await self._list_images(request, timeout=30)).images}
        except GrpcError as error:
            raise failure_of(error) from None
