title: Keep three copies running
topic: workloads
order: 20
task: |
  Nothing replaces a pod that you made by hand. A Deployment keeps a number of copies running.

  Make a Deployment named web with three pods of localhost/busybox:lab that keep running. Then delete one of its
  pods, and watch what happens.
hints:
  - "`kubectl create deployment --help` has examples, and `kubectl get pods --watch` shows pods come and go."
  - Without a command, this image ends at once. Give it one after `--`, such as `sleep 1000000`.
checks:
  - that: The Deployment web has three ready pods.
    run: rolled_out deployment/web 3
  - that: They keep running.
    run: |
      kubectl exec deployment/web -- sleep 2 >/dev/null 2>&1 || fail "Their command ends."
solution: |
  kubectl create deployment web --image localhost/busybox:lab --replicas 3 -- sleep 1000000
