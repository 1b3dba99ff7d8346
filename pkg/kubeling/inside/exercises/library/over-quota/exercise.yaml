title: Fit a Deployment into a quota
topic: troubleshooting
order: 840
task: |
  The Deployment web wants four pods, but has only two, and the others are not even Pending.

  Get all four running. The namespace's quota is not yours to change, and each pod needs only 50m of CPU.
hints:
  - A pod that is refused never exists, so the complaint is in the events of its ReplicaSet. `kubeling why` follows it there.
  - Lower the request. During the rollout the old pods count too, so they may have to go first.
start: |
  kubectl create quota team --hard requests.cpu=200m
  kubectl wait --for 'jsonpath={.status.used}' quota/team
  kubectl scale deployment/web --replicas 4
checks:
  - that: The quota is as it was.
    run: expect "Its limit" "$(field quota/team '.spec.hard.requests\.cpu')" 200m
  - that: Four pods of web run.
    run: rolled_out deployment/web 4
solution: |
  kubectl scale deployment/web --replicas 0
  kubectl wait --for delete pods -l app=web
  kubectl set resources deployment/web --requests cpu=50m
  kubectl scale deployment/web --replicas 4
