from kube_controller_manager.app.options import ControllerManagerOptions
from kube_controller_manager.app.server import run
from kubekit.component_base.program import run_program


def main() -> None:
    run_program(
        "kube-controller-manager",
        "Runs the controllers that bring the cluster to its wanted state.",
        ControllerManagerOptions,
        run,
    )


if __name__ == "__main__":
    main()
