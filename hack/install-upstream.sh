#!/usr/bin/env bash
# Installs upstream Kubernetes' own programs from conda-forge, for `kubeling up --swap`, and prints their folder.
# Run hack/setup.sh first. Safe to run again.
#
#   hack/install-upstream.sh [PREFIX]     the default is /opt/kubeling/upstream
set -euo pipefail

VERSION=1.34.3
prefix=${1:-${KUBELING_TOOLS:-/opt/kubeling}/upstream}

complete() {
    local program
    for program in kube-apiserver kube-controller-manager kube-scheduler kubelet kube-proxy; do
        [[ -x $prefix/bin/$program ]] || return 1
    done
    compgen -G "$prefix/conda-meta/kubernetes-server-$VERSION-*" >/dev/null
}

if ! complete; then
    root=$(dirname "$0")/..
    [[ -x $root/.venv/bin/python ]] || { echo "error: run hack/setup.sh first" >&2; exit 1; }
    # An install removes every other package of its folder.
    if [[ -n $(ls -A "$prefix" 2>/dev/null) ]] && ! compgen -G "$prefix/conda-meta/kubernetes-*" >/dev/null; then
        echo "error: $prefix holds other things; choose an empty folder" >&2
        exit 1
    fi
    "$root/.venv/bin/python" "$root/hack/conda-install" "$prefix" kubernetes-{server,node}=$VERSION >&2
fi
echo "$prefix/bin"
