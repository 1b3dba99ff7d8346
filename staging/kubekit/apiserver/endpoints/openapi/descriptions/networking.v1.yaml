Ingress:
  .: Rules that lead HTTP requests from outside to Services. An ingress controller has to carry them out.
IngressSpec:
  .: Which requests go where.
  ingressClassName: The IngressClass, which says whose job this Ingress is.
  defaultBackend: Gets the requests that match no rule. It is needed if there are no rules.
  tls: The certificates for HTTPS.
  rules: Where the requests for each host go.
IngressTLS:
  .: A certificate, and the hosts that it is for.
  hosts: The host names, which the certificate must have.
  secretName: A Secret with tls.crt and tls.key, in the same namespace.
IngressRule:
  .: Where the requests for one host go.
  host: A DNS name, whose first part may be a star. Empty means every host.
IngressRuleValue:
  .: What a rule does with its host's requests.
  http: Sorts them by their paths.
HTTPIngressRuleValue:
  .: Sorts requests by their paths.
  paths: The paths and their backends. The longest that matches wins.
HTTPIngressPath:
  .: Leads one path to one backend.
  path: It must begin with a slash.
  pathType: Exact matches the whole path. Prefix matches whole segments, so /a matches /a/b but not /ab. ImplementationSpecific is up to the controller.
  backend: Where the requests go.
IngressBackend:
  .: Where requests go. Set one of the two.
  service: A Service in the same namespace.
  resource: Some other object that the controller understands, such as a storage bucket.
IngressServiceBackend:
  .: A port of a Service.
  name: The Service's name.
  port: Which of its ports.
ServiceBackendPort:
  .: A port of a Service. Set one of the two.
  name: The port, by its name.
  number: The port, by its number.
IngressStatus:
  .: Where an Ingress can be reached.
  loadBalancer: The addresses that its controller has given it.
IngressLoadBalancerStatus:
  .: The addresses of an Ingress.
  ingress: Each way in.
IngressLoadBalancerIngress:
  .: One way in to an Ingress.
  ip: Its IP address.
  hostname: Its DNS name.
  ports: How each port is doing.
IngressPortStatus:
  .: How one port of an Ingress is doing.
  port: The port's number.
  protocol: TCP, UDP or SCTP.
  error: What is wrong with it, in one word.
IngressClass:
  .: Names an ingress controller. With the annotation ingressclass.kubernetes.io/is-default-class, new Ingresses without a class get this one.
IngressClassSpec:
  .: An ingress controller and its settings.
  controller: The controller's name, such as example.com/ingress. It cannot change.
  parameters: An object with settings for it.
IngressClassParametersReference:
  .: Points at the settings of an ingress controller.
  apiGroup: The object's API group. Without it, the core group.
  kind: The object's kind.
  name: The object's name.
  scope: Cluster (the default) or Namespace.
  namespace: The object's namespace, for the scope Namespace.

NetworkPolicy:
  .: A firewall for pods. Once a policy selects a pod, only what some policy allows gets through. The network plugin has to carry it out.
NetworkPolicySpec:
  .: Which pods are guarded, and what is allowed.
  podSelector: The pods, in the policy's namespace. An empty selector means all.
  ingress: The connections that they may receive. With no rules, this policy allows none.
  egress: The connections that they may make. With no rules, this policy allows none.
  policyTypes: The directions that are guarded. The default is Ingress, and Egress too if there are egress rules.
NetworkPolicyIngressRule:
  .: Allows connections that come from one of the peers and go to one of the ports.
  ports: The ports of the guarded pods. Empty means all.
  from: Where they may come from. Empty means anywhere.
NetworkPolicyEgressRule:
  .: Allows connections that go to one of the peers, at one of the ports.
  ports: The ports at the other end. Empty means all.
  to: Where they may go. Empty means anywhere.
NetworkPolicyPeer:
  .: The other end of a connection. With both selectors, a pod must match both.
  podSelector: Pods with these labels, in the policy's own namespace unless namespaceSelector is set.
  namespaceSelector: Pods in namespaces with these labels. An empty selector means all.
  ipBlock: A range of addresses. It cannot go with a selector.
NetworkPolicyPort:
  .: A port, or a range of them.
  protocol: TCP (the default), UDP or SCTP.
  port: A number, or the name of a pod's port. Without it, all ports.
  endPort: The last port of a range that begins at port.
IPBlock:
  .: A range of addresses, with holes.
  cidr: The range, such as 10.0.0.0/16.
  except: Smaller ranges within it that are left out.

ServiceCIDR:
  .: A range from which Services get their cluster IPs.
ServiceCIDRSpec:
  .: The range.
  cidrs: Such as 10.96.0.0/16. There can be one for each IP family.
ServiceCIDRStatus:
  .: Whether a range is in use.
IPAddress:
  .: Records that an address is taken. Its name is the address, so no two can have the same.
IPAddressSpec:
  .: Who has an address.
  parentRef: The object that has it, usually a Service.
ParentReference:
  .: Points at the object that has an address.
  group: Its API group.
  resource: Its resource, such as services.
  namespace: Its namespace.
  name: Its name.
