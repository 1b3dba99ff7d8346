ValidatingWebhookConfiguration:
  .: Servers of your own that are asked about each matching write, and can refuse it.
  webhooks: The webhooks. They are called side by side, after all changes have been made.
MutatingWebhookConfiguration:
  .: Servers of your own that are asked about each matching write, and can change or refuse it.
  webhooks: The webhooks. They are called one after another, before the object is validated.
ValidatingWebhook: &webhook
  .: One webhook that can refuse writes.
  name: Shown in its refusals. It must be a domain name with at least three parts.
  clientConfig: Where it is, and how its certificate is verified.
  rules: The requests that it is asked about. One matching rule is enough.
  failurePolicy: What happens when it cannot be called. Fail, the default, refuses the write, and Ignore lets it pass.
  matchPolicy: &match_policy Equivalent, the default, also catches requests for the same objects in another version. Exact does not.
  namespaceSelector: &namespaces Only for objects in namespaces with these labels. The default is all.
  objectSelector: &objects Only for objects that have these labels, before or after the write. The default is all.
  sideEffects: None if it changes nothing elsewhere, or NoneOnDryRun if it holds back for a dry run.
  timeoutSeconds: How long it may take, from 1 to 30. The default is 10.
  admissionReviewVersions: The versions of AdmissionReview that it understands, the best first.
  matchConditions: &conditions CEL expressions that must all be true, or the request is passed over.
MutatingWebhook:
  <<: *webhook
  .: One webhook that can change writes.
  reinvocationPolicy: IfNeeded calls it once more if a later step has changed the object. The default is Never.
WebhookClientConfig:
  .: How a webhook is reached. Set either url or service.
  url: An https URL, for a webhook outside the cluster.
  service: The Service in front of a webhook inside the cluster.
  caBundle: The authorities that its certificate is checked against, as PEM in base64. The default is the system's.
ServiceReference:
  .: A Service in front of a webhook. Its certificate must name NAME.NAMESPACE.svc.
  namespace: The Service's namespace.
  name: The Service's name.
  path: The path that is posted to.
  port: The Service's port. The default is 443.
MatchCondition:
  .: One test of whether a request is of interest.
  name: Names the test in messages.
  expression: CEL that gives true or false. It sees object, oldObject, request and authorizer.
Rule:
  .: A set of resources.
  apiGroups: Their API groups. An empty name is the core group, and a star is all.
  apiVersions: Their versions, or a star for all.
  resources: Such as pods or pods/status. A star means all resources, but no subresources.
  scope: Cluster, Namespaced, or a star for both, which is the default.
RuleWithOperations:
  .: A set of resources, and of things done to them.
  operations: What is done, or a star for everything.
NamedRuleWithOperations:
  .: A set of objects, and of things done to them.
  resourceNames: Only the objects with these names. The default is all.

ValidatingAdmissionPolicy:
  .: Rules in CEL that the API server itself checks on each matching write. It has no effect without a binding.
ValidatingAdmissionPolicySpec:
  .: What a policy applies to, and what it checks.
  paramKind: The kind of the objects that hold its settings, which expressions see as params.
  matchConstraints: The requests that it can judge.
  validations: The checks, which must all pass.
  failurePolicy: What happens when an expression or a binding is in error. Fail, the default, counts that as a failed check, and Ignore does not.
  auditAnnotations: Notes that it adds to the audit log.
  matchConditions: *conditions
  variables: Named expressions that the others can use. Each sees those before it.
ValidatingAdmissionPolicyStatus:
  .: What has been found out about a policy.
  typeChecking: The outcome of checking its expressions against the kinds that it matches.
TypeChecking:
  .: The outcome of checking a policy's expressions.
  expressionWarnings: What looks wrong. The policy is in force all the same.
ExpressionWarning:
  .: A doubt about one expression.
  fieldRef: Where it is, such as spec.validations[0].expression.
  warning: What looks wrong.
Validation:
  .: One check of a policy.
  expression: CEL that must give true. It sees object, oldObject, request, params, namespaceObject, variables and authorizer.
  message: What the client is told when it does not.
  reason: The reason of the refusal, such as Forbidden. The default is Invalid.
  messageExpression: CEL that gives the message, and outranks the fixed one.
Variable:
  .: An expression with a name.
  name: Others use it as variables.NAME.
  expression: CEL that gives its value.
AuditAnnotation:
  .: A note for the audit log.
  key: Its key, which is written after the policy's name.
  valueExpression: CEL that gives its text. Null or an empty text leaves the note out.
ParamKind:
  .: The kind of a policy's settings.
  apiVersion: Its API group and version.
  kind: Such as ConfigMap.
MatchResources:
  .: A set of requests. All of its parts must agree.
  namespaceSelector: *namespaces
  objectSelector: *objects
  resourceRules: The requests that are in. One matching rule is enough.
  excludeResourceRules: The requests that are out, even if another rule has them in.
  matchPolicy: *match_policy
ValidatingAdmissionPolicyBinding:
  .: Puts a policy in force, for some objects and with some settings.
ValidatingAdmissionPolicyBindingSpec:
  .: Which policy is in force, where, and how strictly.
  policyName: The ValidatingAdmissionPolicy.
  paramRef: The objects that hold its settings.
  matchResources: Narrows down what the policy itself matches.
  validationActions: What a failed check leads to. Deny refuses, Warn tells the client, and Audit writes to the audit log.
ParamRef:
  .: Finds a policy's settings. Set either name or selector.
  name: One object, by its name.
  namespace: Where to look. The default for a namespaced kind is the request's namespace.
  selector: All objects with these labels. The checks must pass with each.
  parameterNotFoundAction: If none is found, Allow lets the request pass, and Deny leaves it to the policy's failurePolicy.
