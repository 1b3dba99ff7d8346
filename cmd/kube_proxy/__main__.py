from kubekit.component_base.start_up import quick_imports


def main() -> None:
    with quick_imports():
        from kube_proxy.app.options import ProxyOptions
        from kube_proxy.app.server import run
        from kubekit.component_base.program import run_program

    run_program("kube-proxy", "Makes Services reachable on one node.", ProxyOptions, run)


if __name__ == "__main__":
    main()
