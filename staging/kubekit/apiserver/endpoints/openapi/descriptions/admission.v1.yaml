AdmissionReview:
  .: What the API server sends to an admission webhook, and what that sends back.
  request: The write that is to be judged.
  response: The webhook's verdict.
AdmissionRequest:
  .: A write, as a webhook sees it.
  uid: Identifies this call. The response must repeat it.
  kind: The type of the object as it is sent here.
  resource: The resource, in the version that the webhook's rule matched.
  subResource: The subresource, such as status.
  requestKind: The type that the client really sent, which may be another version.
  requestResource: The resource that the client really asked for.
  requestSubResource: The subresource that the client really asked for.
  name: The object's name. It may be empty when the server is yet to generate one.
  namespace: The object's namespace.
  operation: CREATE, UPDATE, DELETE or CONNECT.
  userInfo: Who is asking.
  object: The object as it would be stored. Null for a deletion.
  oldObject: The object as it is stored now. Null for a creation.
  dryRun: Whether nothing will be stored. The webhook must then change nothing either.
  options: The options of the request, such as its DeleteOptions.
AdmissionResponse:
  .: A webhook's verdict.
  uid: The uid of the request.
  allowed: Whether the write may go ahead.
  status: The code and message for the client, if it may not.
  patch: A mutating webhook's changes to the object, as a JSON patch in base64.
  patchType: JSONPatch, whenever there is a patch.
  auditAnnotations: Notes for the audit log.
  warnings: Messages that the client is shown, whatever the verdict.
