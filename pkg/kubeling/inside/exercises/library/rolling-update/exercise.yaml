title: Roll out a new version
topic: workloads
order: 30
task: |
  The Deployment shop answers with the value of its variable VERSION, which is 1.

  Make it answer 2, with three pods as before, and without deleting the Deployment. Run `kubeling ui` in another
  terminal to watch the new pods replace the old ones.
hints:
  - Any change to a Deployment's pod template starts a rollout. `kubectl rollout status deployment/shop` follows it.
  - "`kubectl set env --help` shows how to change a variable."
start: |
  settle deployment/shop
  kubectl annotate namespace "$NAMESPACE" "first-uid=$(field deployment/shop .metadata.uid)"
checks:
  - that: The Deployment is the one that was there, and its rollout is complete.
    run: |
      expect "Its uid" "$(field deployment/shop .metadata.uid)" "$(field "namespace/$NAMESPACE" .metadata.annotations.first-uid)"
      rolled_out deployment/shop 3
  - that: Every pod answers 2.
    run: for pod in $(pods_of shop | cut -d' ' -f1); do answers "$pod" http://127.0.0.1:8080 2; done
solution: |
  kubectl set env deployment/shop VERSION=2
