title: Find out what kills a container
topic: troubleshooting
order: 830
task: |
  The pod of the Deployment cache ends soon after each start, and its log does not say why.

  Get it running, without changing its command. It must keep a memory limit, of no more than 256Mi.
hints:
  - Look at the container's last state in `kubectl describe pod`. The exit code 137 means that it was killed.
  - The program needs some 60 MB while it loads its data. See `kubectl set resources --help`.
start: keep_commands deployment/cache
checks:
  - that: Its command is as it was.
    run: same_commands deployment/cache
  - that: The cache has loaded its data, and runs.
    run: rolled_out deployment/cache
  - that: The kernel holds it to no more than 256Mi.
    run: |
      limit=$(within cache sh -c 'cat /sys/fs/cgroup/memory.max /sys/fs/cgroup/memory/memory.limit_in_bytes 2>/dev/null || true')
      [[ $limit != max ]] && ((limit <= 256 * 1024 * 1024)) || fail "Its limit is higher, or it has none."
solution: |
  kubectl set resources deployment/cache --limits memory=128Mi
