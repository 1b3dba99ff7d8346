"""Two things that CRI in containerd 1.6 lacks and its own API has: exit events, and images' labels."""

from collections.abc import AsyncIterator

import grpc

from kubeling.kubelet.protos import message_classes
from kubeling.kubelet.runtime.connection import failure_of

_CRI_NAMESPACE = (("containerd-namespace", "k8s.io"),)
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

    def __init__(self, channel: grpc.aio.Channel) -> None:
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
        call = self._subscribe(self._filters(filters=['topic=="/tasks/exit",namespace=="k8s.io"']))
        try:
            async for envelope in call:
                if envelope.event.exit.container_id == envelope.event.exit.process_id:
                    yield envelope.event.exit.container_id
        except grpc.aio.AioRpcError as error:
            raise failure_of(error) from None
        finally:
            call.cancel()

    async def pinned_images(self) -> set[str]:
        request = self._filters(filters=['labels."io.cri-containerd.pinned"==pinned'])
        try:
            return {
                image.name
                for image in (await self._list_images(request, metadata=_CRI_NAMESPACE, timeout=30)).images
            }
        except grpc.aio.AioRpcError as error:
            raise failure_of(error) from None
