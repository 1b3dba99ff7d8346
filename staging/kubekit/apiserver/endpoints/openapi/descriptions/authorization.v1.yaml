SubjectAccessReview:
  .: Asks whether some user may do something. It is answered, and not stored.
LocalSubjectAccessReview:
  .: A SubjectAccessReview about one namespace, so that the right to ask can be granted there.
SelfSubjectAccessReview:
  .: Asks whether the caller may do something, as kubectl auth can-i does.
SelfSubjectRulesReview:
  .: Asks for all that the caller may do in a namespace. It is for showing to people, not for deciding.
SelfSubjectAccessReviewSpec: &action
  .: What the caller would like to do. Set one of the two.
  resourceAttributes: A request for a resource.
  nonResourceAttributes: A request for another path, such as /healthz.
SubjectAccessReviewSpec:
  <<: *action
  .: Who would like to do what. Set one of the two sorts of attributes.
  user: The user's name. Their groups are not looked up.
  groups: The groups that they are taken to be in.
  extra: More about the user, as an authenticator would give it.
  uid: The user's uid.
SubjectAccessReviewStatus:
  .: The verdict.
  allowed: Whether it may be done.
  denied: Whether an authorizer has forbidden it outright. If both are false, none had an opinion, which also means no.
  reason: Why, such as which binding allows it.
  evaluationError: What went wrong while deciding, such as a missing role. The verdict may hold all the same.
ResourceAttributes:
  .: A request for a resource.
  namespace: The namespace. Empty means all of them, or that the resource has none.
  verb: Such as get, list, create or delete. A star means all.
  group: The API group. A star means all.
  version: The API version. A star means all.
  resource: Such as pods. A star means all.
  subresource: Such as log.
  name: One object. Empty means all.
  fieldSelector: The field selector of the request, which can only narrow it.
  labelSelector: The label selector of the request, which can only narrow it.
FieldSelectorAttributes: &selector
  .: A field selector. Set one of the two forms.
  rawSelector: As it is written in a query.
  requirements: Taken apart into conditions that must all hold.
LabelSelectorAttributes:
  <<: *selector
  .: A label selector. Set one of the two forms.
NonResourceAttributes:
  .: A request for a path that is no resource.
  path: Such as /metrics.
  verb: The HTTP method, in lower case.
SelfSubjectRulesReviewSpec:
  .: Where the caller's rights are to be listed.
  namespace: The namespace.
SubjectRulesReviewStatus:
  .: What a user may do.
  resourceRules: Their rights to resources.
  nonResourceRules: Their rights to other paths.
  incomplete: Whether there may be more, because some authorizer cannot list its rules.
  evaluationError: What went wrong while listing them.
ResourceRule:
  .: A right to some resources. A star means all.
  verbs: What may be done.
  apiGroups: In which API groups.
  resources: To which resources.
  resourceNames: To which objects. Empty means all.
NonResourceRule:
  .: A right to some paths that are no resources.
  verbs: The HTTP methods, in lower case.
  nonResourceURLs: The paths. A star at the end stands for any rest.
