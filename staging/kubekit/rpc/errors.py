"""The one exception by which a gRPC call fails."""

from grpclib import Status

__all__ = ["GrpcError", "Status"]


class GrpcError(Exception):
    def __init__(self, code: Status, message: str) -> None:
        super().__init__(message)
        self.code = code
