"""The flags of the audit log."""

from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Literal

from pydantic import NonNegativeInt
from starlette.types import ASGIApp

from kubekit.apimachinery.config_files import ConfigError, load_config
from kubekit.apiserver.audit.events import Audit
from kubekit.apiserver.audit.log_file import LogFile
from kubekit.apiserver.audit.policy import Policy, default_policy
from kubekit.component_base.options import Options, ReadableFile, flag


class AuditOptions(Options):
    """Audit flags"""

    audit_log_path: Path | None = flag(None, "The file that records every request; - is standard output.")
    audit_policy_file: ReadableFile | None = flag(None, "What to record; all but the bodies if unset.")
    audit_log_format: Literal["json"] = flag("json", "One audit.k8s.io/v1 Event on each line.")
    audit_log_maxsize: NonNegativeInt = flag(
        100, "The megabytes at which the file is set aside; 0 means 100."
    )
    audit_log_maxbackup: NonNegativeInt = flag(0, "How many old files are kept; 0 keeps all.")
    audit_log_maxage: NonNegativeInt = flag(0, "For how many days they are kept; 0 sets no limit.")

    def problems(self) -> Iterator[str]:
        if self.audit_policy_file and not self.audit_log_path:
            yield "--audit-policy-file needs --audit-log-path"
        try:
            if self.audit_policy_file:
                self._policy()
        except ConfigError as error:
            yield from error.problems

    def middleware(self) -> Callable[[ASGIApp], ASGIApp]:
        """Opens the log. Raises ConfigError."""
        if not self.audit_log_path:
            return lambda app: app
        limits = (
            (self.audit_log_maxsize or 100) << 20,
            self.audit_log_maxbackup,
            self.audit_log_maxage * 86400,
        )
        try:
            file = LogFile(self.audit_log_path, *limits)
        except OSError as error:
            raise ConfigError(
                f"--audit-log-path: cannot write to {self.audit_log_path}: {error.strerror}"
            ) from None
        return partial(Audit, policy=self._policy(), write=file.write)

    def _policy(self) -> Policy:
        return load_config(Policy, self.audit_policy_file) if self.audit_policy_file else default_policy()
