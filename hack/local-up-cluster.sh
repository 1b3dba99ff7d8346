#!/usr/bin/env bash
# Installs what is missing, starts a two-node cluster, and shows a small web app answering through a Service.
#
#   sudo hack/local-up-cluster.sh [--dir DIR] [OPTIONS OF kubeling up]
set -euo pipefail
root=$(cd "$(dirname "$0")/.." && pwd)
. "$root/hack/proxy-settings.sh"
"$root/hack/setup.sh"

kubeling=$root/.venv/bin/kubeling
where=() previous=""
for argument in "$@"; do
    [[ $previous != --dir ]] || where=(--dir "$argument")
    [[ $argument != --dir=* ]] || where=("$argument")
    previous=$argument
done

echo "==> Starting the cluster"
"$kubeling" up "$@"
KUBECONFIG=$("$kubeling" status "${where[@]}" -o json |
    "$root/.venv/bin/python" -c 'import json, sys; print(json.load(sys.stdin)["kubeconfig"])')
export KUBECONFIG
kubectl=$(PATH=${KUBELING_TOOLS:-/opt/kubeling}/bin:$PATH command -v kubectl)
kube() { "$kubectl" --cache-dir= "$@"; }

echo -e "\n==> Deploying examples/hello.yaml"
kube apply -f "$root/examples/hello.yaml"
kube rollout status deployment/hello --timeout=120s
kube get pods -l app=hello -o wide

echo -e "\n==> Asking the Service, from a pod"
address=$(kube get service hello -o 'jsonpath={.spec.clusterIP}')
ask="for try in \$(seq 20); do wget -qO- http://$address/ 2>/dev/null && exit; sleep 0.5; done; exit 1"
for _ in 1 2 3 4; do kube exec deployment/hello -- sh -c "$ask"; done

cat <<END

To use the cluster:
  export KUBECONFIG=$(printf %q "$KUBECONFIG")
  $kubectl get pods -o wide
To stop it:
  sudo $(printf '%q ' "$kubeling" down "${where[@]}")
END
