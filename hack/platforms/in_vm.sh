#!/bin/bash
# What hack/test-platforms runs in its virtual machine: a fresh Debian with systemd and cgroup v2, and no network.
#
#   in_vm.sh [STEP...]     all by default
set -Eeuo pipefail
cd /home/user/kubeling
export PATH=$PWD/.venv/bin:/opt/kubeling/bin:/usr/sbin:/usr/bin HOME=/root TERM=dumb
lab=/home/user/.local/state/kubeling/lab
export KUBECONFIG=$lab/kubeconfig
trap 'echo "Failed at line $LINENO"; tail -n 5 "$lab"/logs/*.log /tmp/*.log' ERR

as_user() { sudo -u user "$@"; }
in_time() { for _ in $(seq 180); do "$@" && return; sleep 1; done; return 1; }
no_lab_cgroups() { [[ -z $(find /sys/fs/cgroup -name 'kubeling-*') ]]; }

pod() { # NAME SCRIPT [HOST NETWORK]
    cat <<END
{"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "$1"}, "spec": {"restartPolicy": "Never", "hostNetwork": ${3:-false},
 "terminationGracePeriodSeconds": 1,
 "containers": [{"name": "main", "image": "localhost/busybox:lab", "command": ["sh", "-c", "$2"],
                 "resources": {"limits": {"cpu": "500m", "memory": "64Mi"}}}]}}
END
}
SHOW_LIMITS="cd /sys/fs/cgroup; cat cpu.max memory.max memory.oom.group | xargs; sleep 10000"
LIMITS="50000 100000 67108864 1"
# Only the child takes too much, and the shell would live on if it were killed alone.
OVEREAT="dd if=/dev/zero of=/dev/null bs=200M count=1; sleep 10000"
logs_show_limits() { [[ $(kubectl logs limited) == "$LIMITS" ]]; }

# The README's first command, by a user who has a proxy.
step_up() {
    test "$(stat -fc %T /sys/fs/cgroup)" = cgroup2fs
    python hack/platforms/fake_proxy.py 3128 &>/tmp/proxy.log &
    as_user HTTPS_PROXY=http://127.0.0.1:3128 sudo hack/local-up-cluster.sh
}

step_proxy() {
    kubectl run pulled --image registry.test/app
    in_time grep -m 1 "CONNECT registry.test:443" /tmp/proxy.log
    kubectl delete pod pulled --wait=false
}

step_limits() {
    { pod limited "$SHOW_LIMITS"; pod greedy "$OVEREAT"; } | kubectl create -f -
    kubectl wait pod/limited --for=condition=Ready --timeout=180s
    in_time logs_show_limits
    kubectl wait pod/greedy '--for=jsonpath={.status.containerStatuses[0].state.terminated.reason}=OOMKilled' --timeout=180s
    in_time kubectl top pod limited
    in_time kubectl top nodes
}

step_eviction() {
    local node
    node=$(kubectl get pod limited -o 'jsonpath={.spec.nodeName}')
    sed -i 's/memory.available: 100Mi/memory.available: 99%/' "$lab/hosts/$node/kubelet.yaml"
    kubeling restart "$node/kubelet"
    kubectl wait pod/limited '--for=jsonpath={.status.reason}=Evicted' --timeout=300s
}

step_down() {
    as_user sudo .venv/bin/kubeling down
    no_lab_cgroups
    test ! -e "$lab"
}

# As a privileged container has it: namespaces of its own, processes in its root cgroup, and files on an overlay.
step_container() {
    export -f as_user in_time no_lab_cgroups pod logs_show_limits inside_container
    export SHOW_LIMITS LIMITS
    echo "+cpu +io +memory +pids" >/sys/fs/cgroup/cgroup.subtree_control
    mkdir /sys/fs/cgroup/container
    unshare --mount --net --uts --ipc --pid --fork --mount-proc bash -ec '
        echo 0 >/sys/fs/cgroup/container/cgroup.procs
        exec unshare --cgroup bash -euo pipefail -c inside_container'
    no_lab_cgroups
}

inside_container() {
    ip link set lo up
    umount /sys/fs/cgroup
    mount -t cgroup2 cgroup2 /sys/fs/cgroup
    mkdir -p /tmp/{lower,upper,work,overlay}
    mount -t overlay overlay -o lowerdir=/tmp/lower,upperdir=/tmp/upper,workdir=/tmp/work /tmp/overlay
    as_user sudo .venv/bin/kubeling up --dir /tmp/overlay/lab --nodes 1
    export KUBECONFIG=/tmp/overlay/lab/kubeconfig
    pod limited "$SHOW_LIMITS" | kubectl create -f -
    kubectl wait pod/limited --for=condition=Ready --timeout=180s
    in_time logs_show_limits
    # Only KUBECONFIG says where this lab is, and sudo drops it.
    as_user KUBECONFIG="$KUBECONFIG" sudo .venv/bin/kubeling down
    test ! -e /tmp/overlay/lab
    no_lab_cgroups
}

# A lab's nodes have no systemd, so this driver gets a standalone kubelet.
step_systemd_driver() {
    local programs=() slice
    systemctl start dbus
    mkdir -p /tmp/manifests
    cat >/tmp/containerd.toml <<END
version = 2
[plugins."io.containerd.grpc.v1.cri"]
sandbox_image = "localhost/pause:lab"
[plugins."io.containerd.grpc.v1.cri".containerd.runtimes.runc]
runtime_type = "io.containerd.runc.v2"
options.SystemdCgroup = true
END
    containerd --config /tmp/containerd.toml &>/tmp/containerd.log &
    programs+=($!)
    kubeling image base /tmp/base.tar
    in_time ctr -n k8s.io images import /tmp/base.tar
    pod limited "$SHOW_LIMITS" true >/tmp/manifests/limited.json
    pod greedy "$OVEREAT" true >/tmp/manifests/greedy.json
    kubelet --pod-manifest-path=/tmp/manifests --node-ip=127.0.0.1 --resolv-conf= --v=2 &>/tmp/kubelet.log &
    programs+=($!)
    in_time sh -c "grep -qs '$LIMITS' /var/log/pods/*limited*/main/0.log"
    slice=$(systemctl list-units --plain --no-legend 'kubepods-pod*.slice' | sed -n '1s/ .*//p')
    test "$(systemctl show "$slice" -P MemoryMax)" = 67108864
    in_time grep -qx 'oom_group_kill [1-9]' /sys/fs/cgroup/kubepods.slice/memory.events
    rm /tmp/manifests/*
    in_time sh -c "! ls -d /sys/fs/cgroup/kubepods.slice/kubepods-pod* 2>/dev/null >&2"
    kill "${programs[@]}"
}

# The README's second command. The whole suite would take a day here.
step_tests() {
    as_user sudo hack/test.sh -q tests/e2e/kubelet/test_resources.py -k memory_pressure
}

(($#)) || set -- up proxy limits eviction down container systemd_driver tests
for step in "$@"; do
    echo "==> $step (at $SECONDS s)"
    "step_$step"
done
echo "All is well"
