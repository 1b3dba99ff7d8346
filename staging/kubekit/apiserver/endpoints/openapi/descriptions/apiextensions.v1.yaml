CustomResourceDefinition:
  .: Adds a kind of your own to the API. Its name must be PLURAL.GROUP. Deleting it deletes all objects of the kind.
CustomResourceDefinitionSpec:
  .: What the new kind is called, and what its objects look like.
  group: Its API group, such as example.com.
  names: What it is called in paths, in manifests and by kubectl.
  scope: Namespaced, or Cluster for objects that belong to no namespace.
  versions: Its versions, each with a schema.
  conversion: How an object is turned from one version into another.
  preserveUnknownFields: Deprecated, and must be false. Use x-kubernetes-preserve-unknown-fields in the schema.
CustomResourceDefinitionNames:
  .: The names of a custom kind.
  plural: The name in paths, in lower case, such as widgets.
  singular: Another name for kubectl. The default is the kind in lower case.
  shortNames: Abbreviations for kubectl.
  kind: The name in manifests, such as Widget.
  listKind: The kind of its lists. The default is the kind with List after it.
  categories: Sets of resources that it joins, such as all, which kubectl get can ask for.
CustomResourceDefinitionVersion:
  .: One version of a custom kind.
  name: Such as v1 or v1beta1.
  served: Whether clients can use this version.
  storage: Whether objects are written to etcd in this version. Exactly one must say so.
  deprecated: Answers each request for this version with a warning.
  deprecationWarning: The text of that warning, in place of the usual one.
  schema: Which fields its objects have. Others are dropped.
  subresources: Whether it has /status and /scale.
  additionalPrinterColumns: The columns of kubectl get, after the name. The default is the age.
  selectableFields: The fields that a field selector may name. There can be eight.
CustomResourceValidation:
  .: The schema of a version.
  openAPIV3Schema: Checks each object, fills in its defaults, and drops the fields that it does not name.
CustomResourceColumnDefinition:
  .: One column of kubectl get.
  name: Its heading.
  type: The type of its cells. One of integer, number, string, boolean and date, which is shown as an age.
  format: A hint at their form, such as int32.
  description: What it shows.
  priority: Columns above 0 are shown only with -o wide.
  jsonPath: Where its value is in the object, such as .spec.replicas.
SelectableField:
  .: A field that a field selector may name.
  jsonPath: Such as .spec.color. It must lead to a string, an integer or a boolean, and not through a list.
CustomResourceSubresources:
  .: The subresources of a custom kind.
  status: If set, the status is written only through /status, and a change of it does not raise the generation.
  scale: If set, kubectl scale and autoscalers work on the kind.
CustomResourceSubresourceStatus:
  .: Turns on the status subresource. It has no settings.
CustomResourceSubresourceScale:
  .: Where the fields of a Scale are in a custom object.
  specReplicasPath: The wanted number, such as .spec.replicas.
  statusReplicasPath: The present number, such as .status.replicas.
  labelSelectorPath: A text with the selector of its pods. An autoscaler needs it.
CustomResourceConversion:
  .: How an object is turned from one version into another.
  strategy: None, the default, changes only the apiVersion. Webhook asks a server of yours.
  webhook: That server.
WebhookConversion:
  .: A server that converts custom objects.
  clientConfig: Where it is, and how its certificate is verified.
  conversionReviewVersions: The versions of ConversionReview that it understands, the best first.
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
CustomResourceDefinitionStatus:
  .: Whether a custom kind is being served.
  conditions: Established is True once its objects can be created.
  acceptedNames: The names in use. They differ from the spec's if another kind had one first.
  storedVersions: Every version that objects may still be stored in. One that is listed here cannot be removed from the spec.
CustomResourceDefinitionCondition:
  .: One aspect of a definition's state.
ConversionReview:
  .: What the API server sends to a conversion webhook, and what that sends back.
  request: The objects to convert.
  response: The converted objects.
ConversionRequest:
  .: Objects that are wanted in another version.
  uid: Identifies this call. The response must repeat it.
  desiredAPIVersion: The group and version that are wanted.
  objects: The objects, which may be of several versions.
ConversionResponse:
  .: The outcome of a conversion.
  uid: The uid of the request.
  convertedObjects: The objects, in the same order. Of their metadata, only labels and annotations may have changed.
  result: Its status is Success, or Failure with a message.

JSONSchemaProps:
  .: The schema of one value, in the part of OpenAPI version 3 that custom resources may use.
  id: &refused Part of JSON Schema, but refused in a definition.
  $schema: *refused
  $ref: Refused in a definition. Write the schema out in each place.
  description: What kubectl explain says about the value.
  type: One of object, array, string, integer, number and boolean.
  format: A form that the value must have, such as date-time, ipv4 or uuid. Unknown formats are not checked.
  title: A short name for the value.
  default: What is filled in when the field is missing.
  maximum: The highest number allowed.
  exclusiveMaximum: Refuses the maximum itself too.
  minimum: The lowest number allowed.
  exclusiveMinimum: Refuses the minimum itself too.
  maxLength: The most characters in a string.
  minLength: The fewest characters in a string.
  pattern: A regular expression that must match somewhere in the string.
  maxItems: The most items in a list.
  minItems: The fewest items in a list.
  uniqueItems: Must not be true. Use the list type set.
  multipleOf: The number must be a multiple of this.
  enum: The only values allowed.
  maxProperties: The most keys in an object.
  minProperties: The fewest keys in an object.
  required: The fields that an object must have.
  items: The schema of each item in a list.
  allOf: The value must fit all of these schemas too.
  oneOf: The value must fit exactly one of these schemas too.
  anyOf: The value must fit at least one of these schemas too.
  not: The value must not fit this schema.
  properties: The fields of an object, each with its schema.
  additionalProperties: The schema of each value in a map, whose keys are free. It cannot go with properties.
  patternProperties: *refused
  dependencies: *refused
  additionalItems: *refused
  definitions: *refused
  externalDocs: A link to more about the value.
  example: A sample of the value.
  nullable: Keeps a null. Otherwise a null is dropped, or replaced by the default.
  x-kubernetes-preserve-unknown-fields: Keeps the fields here that the schema does not name.
  x-kubernetes-embedded-resource: The value is a whole object, with apiVersion, kind and metadata, which are checked.
  x-kubernetes-int-or-string: The value is a whole number or a string.
  x-kubernetes-list-map-keys: For the list type map, the fields that tell the items apart.
  x-kubernetes-list-type: How apply merges a list. It replaces an atomic one (the default), and merges a set by value and a map by its keys.
  x-kubernetes-map-type: How apply merges an object. It merges a granular one (the default) field by field, and replaces an atomic one.
  x-kubernetes-validations: Rules in CEL that the value must meet.
ValidationRule:
  .: A rule in CEL for one value of a custom object.
  rule: CEL that must give true. It sees the value as self. If it uses oldSelf, the value before, it is checked only on updates.
  message: What the client is told when it does not.
  messageExpression: CEL that gives the message, and outranks the fixed one.
  reason: The sort of fault that is reported. The default is FieldValueInvalid.
  fieldPath: The field below this value at which the fault is reported, such as .replicas.
  optionalOldSelf: Checks the rule even when there was no value before. Then oldSelf is an optional.
ExternalDocumentation:
  .: A link to documentation.
  description: What is found there.
  url: Where it is.
JSON:
  .: Any JSON value.
JSONSchemaPropsOrArray:
  .: A schema, or a list of schemas. A definition may use only the first.
JSONSchemaPropsOrBool:
  .: A schema, or true for any value, or false for none.
JSONSchemaPropsOrStringArray:
  .: A schema, or a list of field names.
