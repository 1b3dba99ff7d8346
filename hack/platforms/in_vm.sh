#!/bin/bash
# What hack/test-platforms runs in its virtual machine: a fresh Debian with systemd and cgroup v2, and no network.
# It is too slow for a whole lab, so the kubelet runs by itself.
set -euo pipefail
exec >/dev/console 2>&1
trap 'echo "Failed at line $LINENO"; tail -n 8 /tmp/*.log' ERR
cd /home/user/kubeling
export PATH=$PWD/.venv/bin:/opt/kubeling/bin:/usr/sbin:/usr/bin HOME=/root
systemctl start dbus
# The kernel of user-mode Linux has no nftables for IPv4.
update-alternatives --quiet --set iptables /usr/sbin/iptables-legacy
modprobe -a iptable_filter iptable_nat iptable_mangle

step() { echo "==> $* (at $SECONDS s)"; }
in_time() { for _ in $(seq 180); do "$@" && return; sleep 1; done; return 1; }

pod() { # NAME SCRIPT
    cat <<END
{"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "$1"}, "spec": {"restartPolicy": "Never", "hostNetwork": true,
 "containers": [{"name": "main", "image": "localhost/busybox:lab", "command": ["sh", "-c", "$2"],
                 "resources": {"limits": {"cpu": "500m", "memory": "64Mi"}}}]}}
END
}
SHOW_LIMITS="cd /sys/fs/cgroup; cat cpu.max memory.max memory.oom.group | xargs; sleep 10000"
LIMITS="50000 100000 67108864 1"
# Only the child takes too much, and the shell would live on if it were killed alone.
OVEREAT="head -c 200m /dev/zero | tail; sleep 10000"

step "A lab's cgroups in a container, whose processes are in its root cgroup"
test "$(stat -fc %T /sys/fs/cgroup)" = cgroup2fs
systemd-run --quiet --scope -p Delegate=yes unshare --cgroup --mount bash -ec '
    umount /sys/fs/cgroup && mount -t cgroup2 cgroup2 /sys/fs/cgroup
    python -c "from kubeling.lab.hosts import cgroups as c; c.make_room_in_container(); c.create(c.ROOT / \"lab/node1\")"
    test -e /sys/fs/cgroup/lab/node1/memory.max'

step "The systemd driver, on a standalone kubelet"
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
kubeling image base /tmp/base.tar
in_time ctr -n k8s.io images import /tmp/base.tar
pod limited "$SHOW_LIMITS" >/tmp/manifests/limited.json
pod greedy "$OVEREAT" >/tmp/manifests/greedy.json
kubelet --pod-manifest-path=/tmp/manifests --node-ip=127.0.0.1 --resolv-conf= --v=2 &>/tmp/kubelet.log &
in_time sh -c "grep -qs '$LIMITS' /var/log/pods/*limited*/main/0.log"
slice=$(systemctl list-units --plain --no-legend 'kubepods-pod*.slice' | sed -n '1s/ .*//p')
test "$(systemctl show "$slice" -P MemoryMax)" = 67108864
in_time sh -c "grep -qx 'oom_group_kill [1-9]' /sys/fs/cgroup/kubepods.slice/memory.events"
rm /tmp/manifests/*
in_time sh -c "! ls -d /sys/fs/cgroup/kubepods.slice/kubepods-pod* 2>/dev/null >&2"

step "All is well"
