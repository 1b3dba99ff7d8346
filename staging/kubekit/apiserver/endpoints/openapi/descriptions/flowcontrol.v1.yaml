FlowSchema:
  .: Sorts requests to the API server into a priority level, so that a flood from one client cannot shut out the others.
FlowSchemaSpec:
  .: Which requests, and to which level.
  priorityLevelConfiguration: The level that they go to.
  matchingPrecedence: Of the schemas that match a request, the one with the lowest number gets it. The default is 1000.
  distinguisherMethod: How its requests are split into flows, which are treated fairly. Without it they are one flow.
  rules: The requests. One matching rule is enough.
FlowDistinguisherMethod:
  .: How requests are split into flows.
  type: ByUser or ByNamespace.
PriorityLevelConfigurationReference:
  .: Points at a priority level.
  name: The name of its PriorityLevelConfiguration.
PolicyRulesWithSubjects:
  .: Matches a request that comes from one of the subjects and fits one of the rules.
  subjects: Who sends it.
  resourceRules: Requests for resources.
  nonResourceRules: Requests for other paths.
Subject:
  .: A sender of requests.
  kind: Which of the other fields is set. User, Group or ServiceAccount.
  user: A user.
  group: Everyone in a group.
  serviceAccount: A service account.
UserSubject:
  .: A user.
  name: The user's name, or a star for all.
GroupSubject:
  .: A group of users.
  name: The group's name, or a star for all.
ServiceAccountSubject:
  .: A service account.
  namespace: Its namespace.
  name: Its name, or a star for all in the namespace.
ResourcePolicyRule:
  .: A set of requests for resources. A star means all.
  verbs: Such as list or watch.
  apiGroups: The API groups.
  resources: Such as pods or nodes/status.
  clusterScope: Whether it matches requests that name no namespace.
  namespaces: The namespaces that it matches.
NonResourcePolicyRule:
  .: A set of requests for paths that are no resources. A star means all.
  verbs: The HTTP methods, in lower case.
  nonResourceURLs: The paths, such as /healthz or /healthz/*.
FlowSchemaStatus:
  .: Whether a flow schema can be used.
FlowSchemaCondition:
  .: One aspect of a flow schema's state. Dangling means that its level does not exist.

PriorityLevelConfiguration:
  .: A share of the requests that the API server works on at once.
PriorityLevelConfigurationSpec:
  .: Whether and how a level is limited.
  type: Limited, or Exempt for requests that never wait.
  limited: The settings of a Limited level.
  exempt: The settings of an Exempt level.
LimitedPriorityLevelConfiguration:
  .: How many requests of a level run at once, and what happens to the rest.
  nominalConcurrencyShares: Its part of the server's limit, in proportion to the other levels'. The default is 30.
  limitResponse: What happens to a request for which there is no room.
  lendablePercent: &lendable How much of its part other levels may use while it is idle. The default is 0.
  borrowingLimitPercent: How much it may use of other levels' parts, as a percentage of its own. The default is no limit.
ExemptPriorityLevelConfiguration:
  .: The settings of a level whose requests never wait.
  nominalConcurrencyShares: The part of the server's limit that is set aside for it. The default is 0.
  lendablePercent: *lendable
LimitResponse:
  .: What happens to a request for which there is no room.
  type: Queue lets it wait. Reject answers 429 at once.
  queuing: The queues, for the type Queue.
QueuingConfiguration:
  .: The queues of a level.
  queues: How many there are. The default is 64.
  handSize: How many of them each flow may choose from. With few, two flows seldom share all theirs. The default is 8.
  queueLengthLimit: How many requests may wait in one. The default is 50.
PriorityLevelConfigurationStatus:
  .: The state of a priority level.
PriorityLevelConfigurationCondition:
  .: One aspect of a priority level's state.
