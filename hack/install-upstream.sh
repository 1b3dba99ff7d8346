#!/usr/bin/env bash
# Installs upstream Kubernetes' own programs from conda-forge, for `kubeling up --swap`, and prints their folder.
# Needs micromamba. Safe to run again.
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
    command -v micromamba >/dev/null || { echo "error: this needs micromamba on the PATH" >&2; exit 1; }
    # `create` empties an environment that exists, and refuses any other folder.
    if [[ -d $prefix/conda-meta ]]; then action=install; else action=create; fi
    micromamba "$action" -yq -p "$prefix" -c conda-forge kubernetes-{server,node}=$VERSION >&2
fi
echo "$prefix/bin"
