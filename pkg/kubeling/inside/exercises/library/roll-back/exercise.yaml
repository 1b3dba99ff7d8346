title: Take back a bad rollout
topic: workloads
order: 40
task: |
  Someone has changed the Deployment shop, and its rollout is stuck. Find out what was changed, and bring back
  the version that worked, with its two pods.
hints:
  - "`kubeling why deployment/shop` says why it is stuck, and `kubeling history deployment/shop` who changed what."
  - A Deployment keeps its earlier ReplicaSets. See `kubectl rollout --help`.
start: |
  server shop 2
  client client
  kubectl expose deployment shop --port 80 --target-port 8080
  settle deployment/shop pod/client
  kubectl set image deployment/shop '*=localhost/busybox:v2'
checks:
  - that: The rollout of shop is complete, with two pods.
    run: rolled_out deployment/shop 2
  - that: The shop answers.
    run: answers client http://shop shop
solution: |
  kubectl rollout undo deployment/shop
