from kubekit.component_base.start_up import quick_imports


def main() -> None:
    with quick_imports():
        from kube_controller_manager.app.options import ControllerManagerOptions
        from kube_controller_manager.app.server import run
        from kubekit.component_base.program import run_program

    run_program(
        "kube-controller-manager",
        "Runs the controllers that bring the cluster to its wanted state.",
        ControllerManagerOptions,
        run,
    )


if __name__ == "__main__":
    main()
