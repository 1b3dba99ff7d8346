title: Place a pod that fits nowhere
topic: scheduling
order: 710
task: |
  The pod of the Deployment report stays Pending. Its author meant it to ask for a tenth of a CPU.

  Get it running, with that request.
hints:
  - The scheduler goes by what a pod requests, and not by what it uses. `kubeling why deployment/report` shows both sides.
  - 100 means a hundred CPUs, and 100m a hundred thousandths of one. See `kubectl set resources --help`.
checks:
  - that: The report runs.
    run: rolled_out deployment/report
  - that: It requests a tenth of a CPU.
    run: |
      pod=$(pods_of report | sed -n '1s/ .*//p')
      expect "Its request" "$(field "pod/$pod" '.spec.containers[0].resources.requests.cpu')" 100m
solution: |
  kubectl set resources deployment/report --requests cpu=100m
