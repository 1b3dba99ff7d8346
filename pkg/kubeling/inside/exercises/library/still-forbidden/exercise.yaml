title: Mend rights that do not work
topic: rbac
order: 620
nodes: 0
task: |
  The service account deployer has a Role and a RoleBinding that should let it get and patch Deployments here.
  It is still forbidden to. Find and mend the two mistakes, and give it no other rights.
hints:
  - "Ask `kubeling why --can-i patch deployments --as system:serviceaccount:ex-still-forbidden:deployer`."
  - A user and a service account of the same name are not the same. And `kubectl api-resources` shows each kind's API group.
checks:
  - that: The deployer may get and patch Deployments.
    run: for verb in get patch; do may deployer $verb deployments.apps; done
  - that: It may do no more.
    run: |
      for verb in list create update delete; do may_not deployer $verb deployments.apps; done
      may_not deployer get secrets
      may_not deployer patch statefulsets.apps
      may_not deployer patch deployments.apps --namespace kube-system
solution: |
  kubectl patch role deployer --type json -p '[{"op": "replace", "path": "/rules/0/apiGroups", "value": ["apps"]}]'
  kubectl patch rolebinding deployer --type merge -p '{"subjects": [{"kind": "ServiceAccount", "name": "deployer"}]}'
