APIGroupDiscovery:
  .: All that is served in one API group.
  metadata: Its name is that of the group.
  versions: Its versions, the preferred one first.
APIVersionDiscovery:
  .: All that is served in one version of a group.
  version: Such as v1.
  resources: Its resources.
  freshness: Current, or Stale if the server behind it did not answer.
APIResourceDiscovery:
  .: A resource that is served.
  resource: Its plural name, as in its path.
  responseKind: The type of its objects.
  scope: Cluster or Namespaced.
  singularResource: Its singular name.
  verbs: &verbs What can be done with it, such as get or update.
  shortNames: Abbreviations for kubectl.
  categories: Sets of resources that it is in, such as all.
  subresources: The paths below each of its objects.
APISubresourceDiscovery:
  .: A path below an object.
  subresource: Its name, such as status.
  responseKind: The type that it answers with.
  acceptedTypes: The types that it takes.
  verbs: *verbs
