from kube_apiserver.app.options import ApiServerOptions
from kube_apiserver.app.server import run
from kubekit.component_base.program import run_program


def main() -> None:
    run_program(
        "kube-apiserver", "Serves the Kubernetes API, and keeps its objects in etcd.", ApiServerOptions, run
    )


if __name__ == "__main__":
    main()
