RawExtension:
  .: An object of any type, which is carried along unread.
TypeMeta:
  .: Says what type the object in a protobuf body is.
  apiVersion: Its API group and version.
  kind: Its kind.
Unknown:
  .: The envelope around an object in a protobuf body.
  raw: The object's own bytes.
  contentEncoding: How those are compressed. Empty if they are not.
  contentType: Their format. Empty means protobuf.
