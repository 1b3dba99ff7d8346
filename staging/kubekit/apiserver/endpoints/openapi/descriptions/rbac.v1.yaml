Role:
  .: A set of rights within one namespace. A RoleBinding gives it to someone.
  rules: &rules What it allows. Rules only ever add; none can forbid.
ClusterRole:
  .: A set of rights that can be given in any one namespace, or in the whole cluster.
  rules: *rules
  aggregationRule: Makes its rules the sum of other ClusterRoles'. A controller then overwrites them.
AggregationRule:
  .: The ClusterRoles that another is made of.
  clusterRoleSelectors: A role that matches any of these is included.
PolicyRule:
  .: Allows some verbs on some resources, or on other paths. A star means all.
  verbs: Such as get, list, watch, create, update, patch and delete.
  apiGroups: The resources' API groups. An empty name is the core group.
  resources: Their plural names, such as pods. A subresource, such as pods/log, must be named by itself.
  resourceNames: Only the objects with these names. The default is all.
  nonResourceURLs: Paths that are no resources, such as /metrics. They count only through a ClusterRoleBinding.
RoleBinding:
  .: Gives a role's rights to some users, within this namespace.
  subjects: Who gets them.
  roleRef: A Role of this namespace, or a ClusterRole. It cannot change.
ClusterRoleBinding:
  .: Gives a ClusterRole's rights to some users, in all namespaces and outside them.
  subjects: Who gets them.
  roleRef: The ClusterRole. It cannot change.
RoleRef:
  .: Points at a role.
  apiGroup: Always rbac.authorization.k8s.io.
  kind: Role or ClusterRole.
  name: The role's name.
Subject:
  .: Someone who is given rights. Nothing checks that they exist.
  kind: User, Group or ServiceAccount.
  apiGroup: Empty for a service account, and rbac.authorization.k8s.io otherwise. It is filled in if left out.
  name: Their name.
  namespace: The namespace of a service account.
