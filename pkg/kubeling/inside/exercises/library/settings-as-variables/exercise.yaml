title: Give a program its settings
topic: configuration
order: 110
task: |
  Settings belong outside the image, so that one image serves everywhere.

  Make a ConfigMap named settings in which COLOUR is green. Then give the pods of the Deployment app a variable
  COLOUR that comes from that ConfigMap.
hints:
  - "`kubectl create configmap --help` shows `--from-literal`."
  - A container takes one key with `env[].valueFrom`, or all keys with `envFrom`. `kubectl set env --from` writes the first.
start: |
  server app
  settle deployment/app
checks:
  - that: In the ConfigMap settings, COLOUR is green.
    run: expect COLOUR "$(field configmap/settings .data.COLOUR)" green
  - that: The pods of app have the variable, and take it from the ConfigMap.
    run: |
      rolled_out deployment/app
      expect "In the pod, COLOUR" "$(within app sh -c 'echo "$COLOUR"')" green
      [[ $(field deployment/app .spec.template.spec.containers) == *'"name":"settings"'* ]] || fail "The value is written into the Deployment itself."
solution: |
  kubectl create configmap settings --from-literal COLOUR=green
  kubectl set env deployment/app --from configmap/settings
