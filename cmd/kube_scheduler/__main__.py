from kubekit.component_base.start_up import quick_imports


def main() -> None:
    with quick_imports():
        from kube_scheduler.app.options import SchedulerOptions
        from kube_scheduler.app.server import run
        from kubekit.component_base.program import run_program

    run_program("kube-scheduler", "Chooses a node for each pod that has none.", SchedulerOptions, run)


if __name__ == "__main__":
    main()
