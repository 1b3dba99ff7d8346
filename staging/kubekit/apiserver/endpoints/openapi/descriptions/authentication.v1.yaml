TokenReview:
  .: Asks whose a token is. It is answered, and not stored.
TokenReviewSpec:
  .: The token in question.
  token: The bearer token.
  audiences: The token must be meant for one of these. The default is the API server itself.
TokenReviewStatus:
  .: Whose the token is.
  authenticated: Whether it is valid.
  user: Who it stands for.
  audiences: Those of the asked audiences that it is meant for.
  error: Why it could not be accepted.
SelfSubjectReview:
  .: Asks who the server takes the caller for, as kubectl auth whoami does.
SelfSubjectReviewStatus:
  .: Who the caller is.
  userInfo: The caller's name and groups.
UserInfo:
  .: A user, as authentication has found them. There are no user objects.
  username: The name that roles are bound to.
  uid: Tells the user from earlier ones of the same name.
  groups: The groups that the user is in.
  extra: Whatever else the authenticator knows, such as the pod that a token is bound to.
TokenRequest:
  .: Asks for a token of a service account. It is answered, and not stored.
  spec: What the token should be like.
  status: The token.
TokenRequestSpec:
  .: What a token should be like.
  audiences: Who is meant to accept it. The default is the API server.
  expirationSeconds: How long it should last. The default is an hour, and the server may give another time.
  boundObjectRef: An object whose deletion ends the token.
TokenRequestStatus:
  .: A token that has been issued.
  token: The token, a signed JWT.
  expirationTimestamp: When it ends.
BoundObjectReference:
  .: The object that a token lives and dies with.
  kind: Pod, Secret or Node.
  apiVersion: Its API version, which is v1.
  name: Its name.
  uid: Its uid.
