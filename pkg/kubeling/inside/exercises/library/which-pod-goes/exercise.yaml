title: Read how a ReplicaSet chooses a pod to delete
topic: code
order: 910
task: |
  The Deployment cache has four pods. The one with the label warm=true has a full cache, and must be the one that
  stays when you scale down.

  Read how the controller chooses, in

    $SOURCE/controller/workloads/replicaset.py

  Then use what you have learned. Do not scale the Deployment yourself: the check scales it to one pod, and back.
hints:
  - "`_resize` deletes the first pods of a sorted list. Which function sorts it, and which of its keys can you set?"
  - One key is read from an annotation of the pod. A higher number makes a pod worth more.
start: |
  server cache 3
  settle deployment/cache
  # The youngest pod is the first to go.
  earlier=$(pods_of cache | cut -d' ' -f1)
  kubectl annotate pods $earlier controller.kubernetes.io/pod-deletion-cost=1
  kubectl scale deployment/cache --replicas 4
  settle deployment/cache
  kubectl label pod "$(pods_of cache | cut -d' ' -f1 | grep -vFx "$earlier")" warm=true
checks:
  - that: The controller would keep the warm pod.
    run: kubectl get pods -l app=cache -o json | "$PYTHON" rank_pods.py
  - that: The warm pod outlives a scaling down.
    run: |
      kubectl scale deployment/cache --replicas 1 >/dev/null
      eventually rolled_out deployment/cache 1
      kept=$(pods_of cache,warm=true)
      kubectl scale deployment/cache --replicas 4 >/dev/null
      [[ $kept ]] || fail "It was deleted. Start the exercise again."
solution: |
  kubectl annotate --overwrite pods -l warm=true controller.kubernetes.io/pod-deletion-cost=100
