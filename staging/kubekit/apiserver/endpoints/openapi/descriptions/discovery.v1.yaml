EndpointSlice:
  .: A share of the addresses behind a Service. The label kubernetes.io/service-name says which.
  addressType: What all its addresses are. IPv4, IPv6, or the deprecated FQDN.
  endpoints: The pods or other backends, up to 1000.
  ports: The ports that every one of them has.
Endpoint:
  .: One backend of a Service.
  addresses: Its addresses. Only the first is used.
  conditions: Whether it should get traffic.
  hostname: Its own name in DNS, below that of a headless Service.
  targetRef: The pod that it is.
  deprecatedTopology: Left over from an earlier version. What is written here is ignored.
  nodeName: The node that it is on.
  zone: The zone that it is in.
  hints: Whose traffic it should get, to keep that nearby.
EndpointConditions:
  .: The state of a backend.
  ready: Whether it should get new connections, which mostly means serving and not terminating. Missing counts as true.
  serving: Whether its pod is ready, even while that is being deleted. Missing counts as true.
  terminating: Whether its pod is being deleted.
EndpointHints:
  .: Whose traffic a backend should get.
  forZones: That from these zones.
  forNodes: That from these nodes.
ForZone:
  .: A zone whose traffic a backend should get.
  name: The zone's name.
ForNode:
  .: A node whose traffic a backend should get.
  name: The node's name.
EndpointPort:
  .: One port of the backends.
  name: The name of the Service's port that leads here.
  protocol: TCP (the default), UDP or SCTP.
  port: The port's number on the backends.
  appProtocol: A hint at what is spoken on the port, such as http or kubernetes.io/h2c.
