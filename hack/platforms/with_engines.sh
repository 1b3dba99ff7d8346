#!/bin/bash
# What hack/test-platforms runs, in namespaces of its own, to load images from a real Docker and a real Podman.
#
#   with_engines.sh UNPACKED SCRATCH     the folder of their unpacked packages, and one to work in
set -euo pipefail
unpacked=$1 scratch=$2
export PATH=$PWD/.venv/bin:$unpacked/usr/bin:$unpacked/usr/sbin:$PATH HOME=$scratch/home
export LD_LIBRARY_PATH=$unpacked/usr/lib/$(uname -m)-linux-gnu:$unpacked/lib/$(uname -m)-linux-gnu
export KUBECONFIG=$scratch/lab/kubeconfig STORAGE_DRIVER=vfs
unset SUDO_UID DOCKER_HOST DOCKER_CONTEXT CONTAINER_HOST

# The engines keep their usual places, and the machine's own are out of sight.
ip link set lo up
mount -t tmpfs tmpfs /run
mount -t tmpfs tmpfs /var/lib
mkdir -p "$scratch"/{home,etc,etc-work,image/bin}
mount -t overlay overlay -o "lowerdir=$unpacked/etc:/etc,upperdir=$scratch/etc,workdir=$scratch/etc-work" /etc

dockerd --bridge=none --iptables=false --storage-driver=vfs &>"$scratch/dockerd.log" &
for _ in $(seq 60); do docker info &>/dev/null && break; sleep 1; done
trap 'kubeling down --dir "$scratch/lab"' EXIT
kubeling up --dir "$scratch/lab" --nodes 1 --isolated >/dev/null

cp "$(command -v busybox)" "$scratch/image/bin"
for engine in docker podman; do
    "$engine" --version
    echo "$engine" >"$scratch/image/origin"
    tar -c -C "$scratch/image" . | "$engine" import - "from-$engine:dev"
    kubeling image load "from-$engine:dev"
    kubectl run "$engine" --image "from-$engine:dev" --restart Never -- /bin/busybox cat /origin
    kubectl wait "pod/$engine" '--for=jsonpath={.status.phase}=Succeeded' --timeout=120s
    test "$(kubectl logs "$engine")" = "$engine"
done
