title: Run work that ends
topic: workloads
order: 50
task: |
  A Job runs pods until enough of them have ended without an error.

  Make a Job named count that completes three times. Each of its pods uses localhost/busybox:lab and prints "done".
hints:
  - "`kubectl create job count --image IMAGE --dry-run=client -o yaml -- COMMAND` prints a manifest to start from."
  - Read `kubectl explain job.spec.completions`. It cannot be changed once the Job exists.
checks:
  - that: The Job count is complete, with three pods that succeeded.
    run: |
      expect "The number of pods that succeeded" "$(field job/count .status.succeeded)" 3
      expect "Its condition Complete" "$(field job/count '.status.conditions[?(@.type=="Complete")].status')" True
  - that: Each of them printed "done".
    run: |
      for pod in $(kubectl get pods -l job-name=count --field-selector status.phase=Succeeded -o name); do
        [[ $(kubectl logs "$pod") == *done* ]] || fail "$pod did not."
      done
solution: |
  kubectl apply -f - <<END
  apiVersion: batch/v1
  kind: Job
  metadata: {name: count}
  spec:
    completions: 3
    parallelism: 3
    template:
      spec:
        restartPolicy: Never
        containers: [{name: count, image: "localhost/busybox:lab", command: [echo, done]}]
  END
