title: Let a program read pods, and no more
topic: rbac
order: 610
nodes: 0
task: |
  A dashboard will run as the service account viewer, which may do nothing yet.

  Let it get, list and watch the pods of this namespace. It must not change them, read Secrets, or see the pods of
  other namespaces.
hints:
  - A Role lists rights, and a RoleBinding gives them to someone. `kubectl create` can make both.
  - "Try your answer with `kubeling why --can-i list pods --as system:serviceaccount:ex-read-only-account:viewer`."
start: kubectl create serviceaccount viewer
checks:
  - that: The viewer may read pods.
    run: for verb in get list watch; do may viewer $verb pods; done
  - that: It may do no more.
    run: |
      for verb in create update patch delete deletecollection; do may_not viewer $verb pods; done
      may_not viewer create pods --subresource exec
      for verb in get list watch; do
        may_not viewer $verb secrets
        may_not viewer $verb pods --namespace kube-system
      done
solution: |
  kubectl create role pod-reader --verb get,list,watch --resource pods
  kubectl create rolebinding viewer --role pod-reader --serviceaccount "$NAMESPACE:viewer"
