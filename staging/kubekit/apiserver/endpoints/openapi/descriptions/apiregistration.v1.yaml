APIService:
  .: Says who serves one version of an API group. Its name must be VERSION.GROUP.
APIServiceSpec:
  .: A group version, and the server that its requests are passed on to.
  service: The Service in front of that server. Without one, the API server serves the group itself.
  group: The API group.
  version: The version, such as v1beta1.
  insecureSkipTLSVerify: Does not check that server's certificate.
  caBundle: The authorities that its certificate is checked against, as PEM in base64.
  groupPriorityMinimum: Groups with a higher number come first in discovery. A group has the highest that any of its versions gives.
  versionPriority: Versions with a higher number come first within the group. It must be above 0.
ServiceReference:
  .: A Service in front of an API server.
  namespace: The Service's namespace.
  name: The Service's name.
  port: The Service's port. The default is 443.
APIServiceStatus:
  .: Whether the server behind an APIService answers.
APIServiceCondition:
  .: One aspect of an APIService's state, such as Available.
