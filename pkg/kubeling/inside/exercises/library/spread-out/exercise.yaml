title: Spread pods over the nodes
topic: scheduling
order: 730
nodes: 2
task: |
  Both pods of the Deployment web run on one node, so the loss of that node would take the whole site down.

  Make them run on different nodes, by a rule that tells the scheduler to keep them apart.
hints:
  - First find what ties them to that node, in `kubectl get deployment web -o yaml`.
  - Use `topologySpreadConstraints` or `podAntiAffinity`, with the topologyKey kubernetes.io/hostname.
  - During a rollout the old pods count too. `matchLabelKeys` with pod-template-hash leaves them out.
start: |
  kubectl patch deployment web -p "{\"spec\": {\"replicas\": 2, \"template\": {\"spec\": {\"nodeSelector\": {\"kubernetes.io/hostname\": \"$NODE\"}}}}}"
  settle deployment/web
checks:
  - that: The two pods of web run on different nodes.
    run: |
      rolled_out deployment/web 2
      expect "The number of their nodes" "$(pods_of web | cut -d' ' -f2 | sort -u | wc -l)" 2
  - that: A rule keeps them apart.
    run: |
      rules=$(kubectl get deployment/web -o 'jsonpath={..topologySpreadConstraints}{..podAntiAffinity}')
      [[ $rules ]] || fail "They are apart only because the scheduler happened to prefer it."
      [[ $rules == *labelSelector* ]] || fail "The rule has no labelSelector, so it counts no pods."
solution: |
  kubectl patch deployment web --type merge -p '
  spec:
    template:
      spec:
        nodeSelector: null
        topologySpreadConstraints:
          - maxSkew: 1
            topologyKey: kubernetes.io/hostname
            whenUnsatisfiable: DoNotSchedule
            labelSelector: {matchLabels: {app: web}}
            matchLabelKeys: [pod-template-hash]'
