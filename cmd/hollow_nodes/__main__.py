from kubekit.component_base.start_up import quick_imports


def main() -> None:
    with quick_imports():
        from hollow_nodes.app.options import HollowOptions
        from hollow_nodes.app.server import run
        from kubekit.component_base.program import run_program

    summary = "Runs a kubelet without containers for each Node that has the label kubeling.io/simulated=true."
    run_program("hollow-nodes", summary, HollowOptions, run)


if __name__ == "__main__":
    main()
