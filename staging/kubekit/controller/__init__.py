"""The controller framework. These names are public: a controller of your own imports them from here."""

from kubekit.controller.controller import Context, Controller
from kubekit.controller.loop import Loop

__all__ = ["Context", "Controller", "Loop"]
