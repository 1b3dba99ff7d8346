title: Make a changed setting take effect
topic: configuration
order: 130
task: |
  Someone has changed GREETING in the ConfigMap settings from "hello" to "welcome". Yet the pods of the Deployment
  app still have the old value.

  Find out why, and make them use the new one. They must go on taking it from the ConfigMap.
hints:
  - A process gets its variables once, when it starts. Only files from a ConfigMap change later.
  - "`kubectl rollout --help` has a command that replaces a Deployment's pods one by one."
start: |
  kubectl create configmap settings --from-literal GREETING=hello
  settle deployment/app
  kubectl patch configmap settings -p '{"data": {"GREETING": "welcome"}}'
checks:
  - that: Every pod of app has the new greeting, from the ConfigMap.
    run: |
      rolled_out deployment/app
      for pod in $(pods_of app | cut -d' ' -f1); do
        expect "In $pod, GREETING" "$(kubectl exec "$pod" -- sh -c 'echo "$GREETING"')" welcome
      done
      [[ $(field deployment/app .spec.template.spec) != *welcome* ]] || fail "The value is written into the Deployment itself."
solution: |
  kubectl rollout restart deployment/app
