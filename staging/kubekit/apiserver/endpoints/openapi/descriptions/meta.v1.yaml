TypeMeta:
  .: Says what type an object is.
  kind: The type of this object, such as Deployment.
  apiVersion: The API group and version of this object, such as apps/v1. For the core group it is only v1.
ObjectMeta:
  .: The name, labels and bookkeeping that every object has.
  name: Unique among the objects of this kind in the namespace. It cannot change.
  generateName: A prefix to which the server adds a random suffix, when no name is given.
  namespace: The namespace that the object lives in. Empty for cluster-wide kinds.
  selfLink: No longer set.
  uid: Tells this object from earlier ones of the same name. The server sets it.
  resourceVersion: Changes with every write. An update that sends an old one is refused.
  generation: Counts the changes to what is asked for. Controllers say in observedGeneration how far they have come.
  creationTimestamp: When the server created the object.
  deletionTimestamp: Set once deletion is requested, to the end of the grace period. It cannot be taken back.
  deletionGracePeriodSeconds: The time that the object was given to end, once its deletion is requested.
  labels: Short key-value pairs by which selectors find the object.
  annotations: Key-value pairs for tools. Selectors do not see them.
  ownerReferences: The objects that this one belongs to. It is deleted when all are gone.
  finalizers: Work that must be done before a deleted object may go. Whoever does it removes the entry.
  managedFields: Which client set which fields, for server-side apply.
OwnerReference:
  .: Points at an owner, which is in the same namespace or in none.
  apiVersion: The owner's API group and version.
  kind: The owner's kind.
  name: The owner's name.
  uid: The owner's uid. A new object of the same name is not the owner.
  controller: Marks the one owner that manages this object.
  blockOwnerDeletion: When the owner is deleted in the foreground, it stays until this object has gone.
ManagedFieldsEntry:
  .: The fields of an object that one client has set.
  manager: The client, such as kubectl.
  operation: Apply for server-side apply, and Update for any other write.
  apiVersion: The version in which the fields are named.
  time: When this client last changed any of them.
  fieldsType: The notation of the set. It is always FieldsV1.
  fieldsV1: The set of fields.
  subresource: The subresource through which they were written, such as status.
FieldsV1:
  .: A set of fields, as a tree. A key begins with f for a field, k for a list item by its keys, v by its value, or i by its place. A dot means the parent itself.
ListMeta:
  .: What a list says about itself.
  selfLink: No longer set.
  resourceVersion: The version at which the list was read. A watch from here misses nothing.
  continue: Set if there are more objects. Send it with the next request to get them.
  remainingItemCount: About how many objects follow this page. Not known when there is a selector.
List:
  .: Objects of any kinds in one document.
PartialObjectMetadata:
  .: Only the metadata of an object of any kind.
Condition:
  .: One aspect of an object's state.
LabelSelector:
  .: Picks objects by their labels. An empty selector picks all, and a missing one mostly none.
  matchLabels: Labels that must all be present with these values.
  matchExpressions: Conditions on labels that must all hold.
LabelSelectorRequirement:
  .: One condition on a label.
  key: The label.
  operator: &operator In, NotIn, Exists or DoesNotExist.
  values: &values Some for In and NotIn, and none otherwise.
FieldSelectorRequirement:
  .: One condition on a field.
  key: The field, such as spec.nodeName.
  operator: *operator
  values: *values
Time:
  .: A moment, to the second, such as 2025-01-31T12:00:00Z.
MicroTime:
  .: A moment, to the microsecond, such as 2025-01-31T12:00:00.000000Z.
Duration:
  .: A length of time, such as 1h30m.
Timestamp:
  .: A moment, as protobuf carries it.
  seconds: Since the start of 1970, in UTC.
  nanos: The nanoseconds within that second.

# Options of requests

GetOptions:
  .: The query parameters for reading one object.
  resourceVersion: The answer must be at least this recent. 0 takes any, and without it the answer is the latest.
ListOptions:
  .: The query parameters for a list or a watch.
  labelSelector: Only the objects with these labels, such as app=web.
  fieldSelector: Only the objects with these fields, such as metadata.name=web.
  watch: Streams the changes instead of listing.
  allowWatchBookmarks: Lets a watch send events that carry only a version to resume from.
  resourceVersion: For a watch, the version after which it begins. For a list, how recent it must be.
  resourceVersionMatch: Whether a list must be Exact at that version, or NotOlderThan it.
  timeoutSeconds: Ends the request after this long.
  limit: The most objects in one page.
  continue: The token from the page before.
  sendInitialEvents: Begins a watch with the present objects, and a bookmark that marks their end.
CreateOptions:
  .: The query parameters for creating an object.
  dryRun: &dry_run With All, everything is checked and answered, but nothing is stored.
  fieldManager: &manager The name under which the written fields are recorded. An apply must give one.
  fieldValidation: &validation What an unknown or repeated field leads to. Warn is the default, Strict refuses, and Ignore says nothing.
UpdateOptions:
  .: The query parameters for replacing an object.
  dryRun: *dry_run
  fieldManager: *manager
  fieldValidation: *validation
PatchOptions:
  .: The query parameters for a patch.
  dryRun: *dry_run
  force: &force Lets an apply take over fields that belong to another manager.
  fieldManager: *manager
  fieldValidation: *validation
ApplyOptions:
  .: The options of a server-side apply.
  dryRun: *dry_run
  force: *force
  fieldManager: *manager
Patch:
  .: The body of a PATCH request. Its Content-Type says which sort of patch it is.
DeleteOptions:
  .: How an object is to be deleted.
  gracePeriodSeconds: The time that it gets to end, in place of its own. 0 removes it without waiting.
  preconditions: Deletes it only if it is still the object that you saw.
  orphanDependents: The deprecated way to ask for the policy Orphan.
  propagationPolicy: What happens to what it owns. Background deletes that afterwards, Foreground first, and Orphan not at all.
  dryRun: *dry_run
  ignoreStoreReadErrorWithClusterBreakingPotential: Removes an object that cannot be read from storage, skipping its finalizers. An alpha feature.
Preconditions:
  .: What must be true for a deletion to go ahead.
  uid: The object must have this uid.
  resourceVersion: The object must have this version.
TableOptions:
  .: The query parameters for an answer as a table.
  includeObject: What each row carries of its object. None, Metadata (the default) or Object.

# Answers

Status:
  .: The outcome of a request that returns no object. Every error is one of these.
  metadata: Mostly empty. When a list has expired, it has a token to go on with.
  status: Success or Failure.
  message: What happened, for people.
  reason: What happened, in one word such as NotFound or Conflict.
  details: Which object it was about, and which fields were wrong.
  code: The HTTP status code.
StatusDetails:
  .: The particulars of an outcome.
  name: The object's name.
  group: The object's API group.
  kind: The object's kind, or its resource.
  uid: The object's uid.
  causes: Each thing that was wrong.
  retryAfterSeconds: How long to wait before trying again.
StatusCause:
  .: One thing that was wrong with a request.
  reason: The sort of fault, such as FieldValueRequired.
  message: The fault, for people.
  field: Where it is, such as spec.containers[0].image.
WatchEvent:
  .: One change in a watch.
  type: ADDED, MODIFIED, DELETED, BOOKMARK or ERROR.
  object: The object after the change, or its last state if it was deleted. For an error it is a Status.
Table:
  .: Objects as the rows that kubectl get prints.
  metadata: The version at which the rows were read, and how to get the next page.
  columnDefinitions: The columns.
  rows: One for each object.
TableColumnDefinition:
  .: One column of a table.
  name: Its heading.
  type: The type of its cells, such as string or integer.
  format: A hint at what they are. The format name marks the column with the objects' names.
  description: What it shows.
  priority: Columns above 0 are shown only with -o wide.
TableRow:
  .: One object in a table.
  cells: One value for each column.
  conditions: Hints for showing the row.
  object: The object or its metadata, as includeObject asked.
TableRowCondition:
  .: A hint for showing a row. Completed marks an object that has finished its work.

# Discovery

RootPaths:
  .: The answer at the server's root.
  paths: The paths that it serves.
APIVersions:
  .: The answer at /api.
  versions: The versions of the core group.
  serverAddressByClientCIDRs: &addresses The server's address, for clients in each range.
APIGroupList:
  .: The answer at /apis.
  groups: Every group but the core one.
APIGroup:
  .: An API group and its versions.
  name: Such as apps.
  versions: The versions that are served.
  preferredVersion: The one that clients should use.
  serverAddressByClientCIDRs: *addresses
GroupVersionForDiscovery:
  .: One version of a group.
  groupVersion: As an apiVersion is written, such as apps/v1.
  version: The version alone, such as v1.
ServerAddressByClientCIDR:
  .: Where some clients reach the server best.
  clientCIDR: The range of those clients' addresses.
  serverAddress: The host and port for them.
APIResourceList:
  .: The resources of one group version.
  groupVersion: Such as apps/v1.
  resources: Its resources and their subresources.
APIResource:
  .: A resource or a subresource that is served.
  name: As in its path, such as pods or pods/log.
  singularName: Such as pod.
  namespaced: Whether its objects live in namespaces.
  group: The group of its kind, if that is not the list's.
  version: The version of its kind, if that is not the list's.
  kind: The kind of its objects.
  verbs: What can be done with it, such as get, list and watch.
  shortNames: Abbreviations for kubectl, such as po.
  categories: Sets of resources that it is in, such as all.
  storageVersionHash: Changes when its objects begin to be stored in another version.
GroupKind:
  .: A kind, in whatever version.
  group: &group The API group. Empty for the core group.
  kind: &kind The kind, such as Deployment.
GroupResource:
  .: A resource, in whatever version.
  group: *group
  resource: &resource The resource, such as deployments.
GroupVersion:
  .: One version of a group.
  group: *group
  version: &version The version, such as v1.
GroupVersionKind:
  .: The full name of a type.
  group: *group
  version: *version
  kind: *kind
GroupVersionResource:
  .: The full name of a resource.
  group: *group
  version: *version
  resource: *resource
