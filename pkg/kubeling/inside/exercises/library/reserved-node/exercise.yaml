title: Run on a reserved node
topic: scheduling
order: 720
nodes: 2
changesNodes: true
task: |
  The node $NODE has a graphics card. It has the label gpu=yes, and a taint that keeps ordinary pods away.

  Make all three pods of the Deployment train run there, now and whenever they are replaced. Leave the node as it
  is, and let the scheduler place them.
hints:
  - "`kubectl describe node` shows the taints. A toleration allows a pod onto such a node, but does not send it there."
  - You need both `tolerations` and either `nodeSelector` or a required node affinity.
start: |
  kubectl label --overwrite node "$NODE" gpu=yes
  kubectl taint --overwrite node "$NODE" gpu=yes:NoSchedule
  server train 3
  settle deployment/train
checks:
  - that: The node is still reserved.
    run: expect "The effect of its taint" "$(field "node/$NODE" '.spec.taints[?(@.key=="gpu")].effect')" NoSchedule
  - that: All three pods run on $NODE.
    run: |
      rolled_out deployment/train 3
      expect "The list of their nodes" "$(pods_of train | cut -d' ' -f2 | sort -u | xargs)" "$NODE"
  - that: That is by a rule for the scheduler, and not by luck.
    run: |
      [[ ! $(field deployment/train .spec.template.spec.nodeName) ]] || fail "nodeName goes past the scheduler."
      rules=$(kubectl get deployment/train -o 'jsonpath={..nodeSelector}{..nodeAffinity.requiredDuringSchedulingIgnoredDuringExecution}')
      [[ $rules ]] || fail "Nothing keeps the pods off the other nodes."
solution: |
  kubectl patch deployment train -p '
  spec:
    template:
      spec:
        nodeSelector: {gpu: "yes"}
        tolerations: [{key: gpu, operator: Exists}]'
cleanup: |
  kubectl taint node "$NODE" gpu- || true
  kubectl label node "$NODE" gpu- || true
