title: Run your first pod
topic: workloads
order: 10
task: |
  A pod is one or more containers that run together on a node.

  Start a pod named hello from the image localhost/busybox:lab. It must print "Hello, cluster" and then keep running.
hints:
  - "`kubectl run NAME --image IMAGE -- COMMAND` starts a pod, and `kubectl logs NAME` shows what it printed."
  - A container ends when its command does. With `sh -c 'FIRST; SECOND'` one command can print and then sleep.
checks:
  - that: The pod hello has printed its greeting.
    run: |
      log=$(kubectl logs hello)
      [[ $log == *"Hello, cluster"* ]] || fail "Its log has: ${log:-nothing}"
  - that: It keeps running.
    run: |
      ready pod/hello
      kubectl exec hello -- sleep 2 >/dev/null 2>&1 || fail "Its command ends, so the kubelet keeps starting it again."
solution: |
  kubectl run hello --image localhost/busybox:lab -- sh -c 'echo "Hello, cluster"; sleep 1000000'
