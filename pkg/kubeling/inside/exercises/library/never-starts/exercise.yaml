title: Start a pod with three mistakes
topic: troubleshooting
order: 820
task: |
  The pod of the Deployment paint has never run. It has three mistakes, and each hides the next.

  Get it running as a user other than root, with its variable COLOUR taken from the ConfigMap settings.
hints:
  - Read the events at the end of `kubectl describe pod`, mend what they name, and look again.
  - "`kubeling why deployment/paint` names the field to change each time."
checks:
  - that: The pod of paint runs.
    run: rolled_out deployment/paint
  - that: It has its colour, and is not root.
    run: |
      expect COLOUR "$(within paint sh -c 'echo "$COLOUR"')" red
      [[ $(field deployment/paint .spec.template.spec.containers) == *'"name":"settings"'* ]] || fail "The colour is written into the Deployment itself."
      [[ $(within paint id -u) != 0 ]] || fail "It runs as root."
solution: |
  kubectl patch deployment paint -p '
  spec:
    template:
      spec:
        securityContext: {runAsUser: 1000}
        containers:
          - name: main
            command: [sleep, "1000000"]
            env: [{name: COLOUR, valueFrom: {configMapKeyRef: {name: settings, key: colour}}}]'
