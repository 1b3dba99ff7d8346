from kubekit.component_base.start_up import quick_imports


def main() -> None:
    with quick_imports(for_client=False):
        from kube_apiserver.app.options import ApiServerOptions
        from kube_apiserver.app.server import run
        from kubekit.component_base.program import run_program

    run_program(
        "kube-apiserver", "Serves the Kubernetes API, and keeps its objects in etcd.", ApiServerOptions, run
    )


if __name__ == "__main__":
    main()
