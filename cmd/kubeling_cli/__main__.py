"""The `kubeling` command. Each subcommand lives in a module of this package."""

import atexit
import gc
import pkgutil
import signal
import sys

import click

from kubekit.component_base.version import git_version
from kubeling.lab.errors import LabError
from kubeling.lab.folder.user import recover_variables_from_sudo

# By name, as MODULE:FUNCTION.
_SUBCOMMANDS = {
    "advance": "lifecycle:advance",
    "certs": "certs:certs",
    "completion": "inside:completion",
    "compose": "compose:compose",
    "doctor": "inspection:doctor",
    "down": "lifecycle:down",
    "exercise": "exercise:exercise",
    "explore": "harness:explore",
    "history": "inside:history_command",
    "image": "images:image",
    "kubeconfig": "labs:kubeconfig",
    "list": "labs:list_labs",
    "logs": "inspection:logs",
    "node": "nodes:node",
    "restart": "lifecycle:restart",
    "run": "harness:run",
    "snapshot": "snapshots:snapshot",
    "start": "lifecycle:start",
    "status": "lifecycle:status",
    "stop": "lifecycle:stop",
    "ui": "ui:ui",
    "up": "lifecycle:up",
    "why": "why:why_command",
}


class _LazyGroup(click.Group):
    """Loads only the subcommand that is asked for. `kubeling up` need not wait for the map's web server."""

    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_SUBCOMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in _SUBCOMMANDS:
            return None
        command: click.Command = pkgutil.resolve_name(f"kubeling_cli.{_SUBCOMMANDS[cmd_name]}")
        return command


@click.group(
    cls=_LazyGroup, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110}
)
@click.version_option(git_version(), message="Kubernetes %(version)s")
def kubeling() -> None:
    """Runs a Kubernetes cluster, written in Python, on this machine."""


def main() -> None:
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # clean up as for Ctrl-C
    # Looking for cycles among the imported modules, on the way in and out, would be a third of a short command.
    gc.set_threshold(50_000)
    atexit.register(gc.freeze)
    recover_variables_from_sudo()
    try:
        sys.exit(kubeling.main(prog_name="kubeling", standalone_mode=False))
    except click.exceptions.NoArgsIsHelpError as usage:
        usage.show()
        sys.exit(1)
    except click.ClickException as error:
        sys.exit(f"error: {error.format_message()}")
    except (LabError, OSError) as error:
        sys.exit(f"error: {error}")
    except click.Abort:
        sys.exit(130)


if __name__ == "__main__":
    main()
