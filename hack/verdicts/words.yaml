# Values for fields, by the field's name, or by `Type.field`. Several names may share a list. `name{}` has the keys
# of a map. The first value of a list is valid in most places. The lists in <> are for any field of that type.

<any>: [null, null, "text", 7, 1.5, true, [], {}, ["a"], {a: b}]
<key>: [a, app, example.com/a, "", "odd key!", a/b/c, UPPER, Example.com/a, .hidden, "..", kubernetes.io/a]
<string>:
  [a, b, "", "", " ", "Not Valid!", UPPER, a.b, a-, a_b, "0", "-1", "../up", /abs, a/b, example.com/a, "*", "a%b", "é",
   " a", "a:b", "1a",
   xxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxx,
   "xxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxx\
    xxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxx\
    xxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxx"]
<bool>: [true, false]
<int32>: [1, 0, 0, -1, -1, 2, 3, 10, 100, 101, 256, 600, 4000, 70000, 200000, 2147483647, 2147483648]
<int64>: [1, 0, 0, -1, -1, 2, 30, 600, 3600, 70000, 2147483648, 5000000000]
<double>: [1, 0, -1, 1.5]
<IntOrString>: [1, 0, -1, 80, 70000, http, "", "80", "0%", "25%", "100%", "150%", "-5%", "Not Valid!"]
<Quantity>:
  ["1", "0", "-1", 2, 0.5, 100m, 1500m, 1Mi, 2Mi, 1Gi, 1.2Gi, 1.5Gi, 10Gi, 1M, 1e3, "1000", 1024Mi, 0.0001, "", much, Mi]
<Time> <MicroTime>: ["2020-01-01T00:00:00.000000Z", "2021-01-01T00:00:00.000000Z", "2020-01-01T02:00:00+02:00", null, today]
<bytes>: [YQ==, "", e30=, bm90IGpzb24=, "not base64!"]
<RawExtension> <JSON>: [{a: b}, {}, [], "text", 1, null]

# Fields that exclude each other.
<one-of:Volume> <one-of:PersistentVolumeSpec>:
  [hostPath, emptyDir, gcePersistentDisk, awsElasticBlockStore, gitRepo, secret, nfs, iscsi, glusterfs, persistentVolumeClaim,
   rbd, flexVolume, cinder, cephfs, flocker, downwardAPI, fc, azureFile, configMap, vsphereVolume, quobyte, azureDisk,
   photonPersistentDisk, projected, portworxVolume, scaleIO, storageos, csi, ephemeral, image, local]
<one-of:Probe> <one-of:LifecycleHandler>: [exec, httpGet, tcpSocket, grpc, sleep]
<one-of:EnvVar> <one-of:EnvVarSource> <one-of:DownwardAPIVolumeFile> <one-of:EnvFromSource>:
  [value, valueFrom, fieldRef, resourceFieldRef, configMapKeyRef, secretKeyRef, configMapRef, secretRef]
<one-of:IngressBackend> <one-of:NetworkPolicyPeer>: [service, resource, podSelector, ipBlock]

# Metadata
ObjectMeta.name: [x, a.b, system-x, "a:b", 1a, 10.1.2.3, "2001:db8::1", v1.example.com, xxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxxx]
generateName: [x-, x, x., "-", X-]
generation observedGeneration: [1, 0, -1, 5]
ObjectMeta.resourceVersion: ["", "0"]
finalizers: [example.com/a, kubernetes, orphan, foregroundDeletion, plain, "not valid/", ""]
labels{} matchLabels{} selector{} nodeSelector{}:
  [app, example.com/a, "odd key!", "", a/b/c, beta.kubernetes.io/os, kubernetes.io/os, node-role.kubernetes.io/master,
   failure-domain.beta.kubernetes.io/zone, job-name, controller-uid, kubernetes.io/metadata.name,
   pod-security.kubernetes.io/enforce]
annotations{}:
  - a
  - Example.com/A
  - odd key!
  - container.apparmor.security.beta.kubernetes.io/main
  - container.apparmor.security.beta.kubernetes.io/nobody
  - container.seccomp.security.alpha.kubernetes.io/main
  - seccomp.security.alpha.kubernetes.io/pod
  - controller.kubernetes.io/pod-deletion-cost
  - kubernetes.io/config.mirror
  - kubernetes.io/ingress.class
  - kubernetes.io/enforce-mountable-secrets
  - kubernetes.io/service-account.name
  - scheduler.alpha.kubernetes.io/critical-pod
  - scheduler.alpha.kubernetes.io/tolerations
  - service.beta.kubernetes.io/load-balancer-source-ranges
  - service.kubernetes.io/topology-aware-hints
  - service.kubernetes.io/topology-mode
  - volume.beta.kubernetes.io/storage-class
  - volume.beta.kubernetes.io/mount-options
annotations:
  [a, "", runtime/default, unconfined, localhost/a, localhost/../a, docker/default, "5", "-5", "+5", "007", "true", Auto,
   10.0.0.0/8, "10.0.0.0/8, bad", "[]"]
apiVersion: [v1, apps/v1, v2, a/b/c, apps/, /v1, ""]
apiGroup group: [example.com, "", rbac.authorization.k8s.io, snapshot.storage.k8s.io, Bad_Group]
kind: [Thing, PersistentVolumeClaim, VolumeSnapshot, Deployment, ReplicationController, Event, Role, ClusterRole, User, Group, ServiceAccount, Node]
uid: [0f0f0f0f-0000-4000-8000-000000000001, ""]

# Selectors and conditions
key topologyKey: [a, app, example.com/a, metadata.name, kubernetes.io/hostname, beta.kubernetes.io/arch, node-role.kubernetes.io/master, "..a"]
matchLabelKeys mismatchLabelKeys: [tier, app, a, "odd key!"]
operator: [In, NotIn, Exists, DoesNotExist, Gt, Equal]
values: [a, "1", "Not Valid!", "", 1, 0, 42, -1, 300]
status: ["True", "False", Unknown, Maybe]
reason: [Because, "not camel case", ""]
JobCondition.type: [Suspended, Complete, Failed, FailureTarget, SuccessCriteriaMet]
CertificateSigningRequestCondition.type: [Other, Approved, Denied, Failed]

# Addresses
ip hostIP podIP nameservers externalIPs loadBalancerIP addresses:
  [192.0.2.7, 192.0.2.8, "2001:db8::7", "2001:DB8:0::7", 192.0.02.7, "::ffff:192.0.2.7", 127.0.0.1, 0.0.0.0, 169.254.0.7,
   224.0.0.7, "fe80::1", 192.0.2.256, a.example.com, "fe80::1%eth0"]
clusterIP clusterIPs: [None, 10.96.0.77, 10.96.0.78, 10.96.0.1, 192.0.2.7, "2001:db8::7", 10.096.0.77, none]
cidr cidrs except podCIDR podCIDRs loadBalancerSourceRanges ips:
  [192.0.2.0/25, 192.0.2.0/24, 192.0.2.7/24, 198.51.100.0/24, "2001:db8::/64", "2001:DB8::/64", 192.0.02.0/24, 192.0.2.7,
   192.0.2.0/33, " 192.0.2.0/24", 0.0.0.0/0, "::ffff:192.0.2.0/120"]
port containerPort hostPort targetPort number endPort: [80, 81, 0, -1, 8080, 65535, 65536, http, "80", a--b, ""]
nodePort healthCheckNodePort: [30001, 30002, 80, 0, -1, 70000]
host hosts hostname hostnames externalName searches:
  [a, a.example.com, a.example.com., "*.example.com", "*", "a.*.com", 192.0.2.7, _a.example.com, ., A.example.com]
trafficDistribution: [PreferClose, PreferSameZone, PreferSameNode, Far]
ipMode: [VIP, Proxy]
appProtocol: [http, kubernetes.io/h2c]
path mountPath subPath subPathExpr devicePath directory localhostProfile:
  [a, /a, /b, /data, /, a/b, a/../b, "..a", .., /a//b, /a/./b, /a/.., /a%2fb, ./a, a/]

# Pods
name: [a, b, main, data, http, cpu, linux, windows]
image reference: [web, "web:1", "web:latest", " web", "Web", "registry.example.com:5000/web", "web@sha256:0000000000000000000000000000000000000000000000000000000000000000"]
containerName targetContainerName container: [main, nobody]
serviceAccountName serviceAccount: [robot, default, nobody]
priorityClassName: [high, system-node-critical, nobody]
runtimeClassName: [plain, heavy, nobody]
storageClassName: [growing, slow, ""]
restartPolicy: [Always, Never, OnFailure, NotRequired, RestartContainer]
resourceName: [cpu, memory, ephemeral-storage]
limits{} requests{} overhead{} podFixed{} max{} min{} default{} defaultRequest{} maxLimitRequestRatio{} allocatable{} allocatedResources{}:
  [cpu, cpu, memory, memory, ephemeral-storage, storage, hugepages-2Mi, hugepages-x, example.com/gpu, pods, other,
   kubernetes.io/a, requests.example.com/a, requests.cpu, "odd key!"]
VolumeResourceRequirements.requests{} VolumeResourceRequirements.limits{} capacity{} allocatedResourceStatuses{}:
  [storage, storage, storage, cpu, pods, example.com/a, "odd key!"]
allocatedResourceStatuses: [NodeResizePending, ControllerResizeInProgress]
hard{} used{}:
  [pods, cpu, requests.cpu, limits.memory, requests.storage, services, services.nodeports, count/pods, other, storage,
   requests.example.com/gpu, example.com/gpu, hugepages-2Mi, limits.hugepages-2Mi, persistentvolumeclaims, ephemeral-storage]
fieldPath:
  [metadata.name, metadata.labels, "metadata.labels['a']", "metadata.labels['A.b/c']", "metadata.annotations['A.b/c']",
   "metadata.name['a']", spec.nodeName, spec.host, status.podIPs, status.phase, spec.restartPolicy, metadata.uid]
ResourceFieldSelector.resource: [limits.cpu, requests.memory, limits.ephemeral-storage, limits.hugepages-2Mi, limits.other, cpu]
Sysctl.name: [net.ipv4.ip_forward, kernel.shm_rmid_forced, net/ipv4/ip_forward, kernel.sem, fs.mqueue.msg_max, vm.swappiness]
mode defaultMode: [256, 0, 511, 512, -1]
medium: [Memory, HugePages, HugePages-2Mi]
recursiveReadOnly: [Disabled, Enabled, IfPossible]
seLinuxChangePolicy: [Recursive, MountOption]
add drop: [NET_ADMIN, CAP_SYS_ADMIN, ALL]
runAsUserName: [user, 'domain\user', 'a\b\c', 'domain\', "..."]
iqn initiatorName: ["iqn.2020-01.com.example:a", eui.0123456789ABCDEF, naa.0123456789abcdef0123456789abcdef, iqn.bad, eui.1]
diskURI: ["https://disks.example.com/a", /subscriptions/a]
registry: ["a:1", "a:1,b:2", a]
driver attacher provisioner driverName: [example.com, Example.com, example.com/a]

# Workloads
schedule: ["* * * * *", "@hourly", "@every 5m", "@never", "* * * *", "61 * * * *", "0 0 31 2 *", "TZ=UTC * * * * *", "0 0 * * 7",
           "*/0 * * * *", "5-1 * * * *", "0 0 ? jan MON", "1/5 * * * *", "* * * * * *", " * * * * * ", "0 0 L * *"]
timeZone: [Europe/Paris, UTC, Local, Nowhere/City, europe/paris, ../UTC]
managedBy controller loadBalancerClass: [example.com/a, kubernetes.io/job-controller, example.com, example.com/a b]
succeededIndexes completedIndexes failedIndexes: ["0", "0-1", "0,2", "1,0", "0-9", "1-1", "0,", "a"]
whenDeleted whenScaled: [Retain, Delete]
selectPolicy: [Max, Min, Disabled]
HPAScalingPolicy.type: [Pods, Percent]
MetricSpec.type MetricStatus.type: [Resource, Pods, Object, External, ContainerResource]
MetricTarget.type: [AverageValue, Value, Utilization]

# Other kinds
Secret.type:
  [Opaque, kubernetes.io/tls, kubernetes.io/basic-auth, kubernetes.io/ssh-auth, kubernetes.io/dockercfg,
   kubernetes.io/dockerconfigjson, kubernetes.io/service-account-token]
data{} stringData{} binaryData{}: [a, b, tls.crt, .dockerconfigjson, username, ssh-privatekey, ., ..a, a/b, ""]
LimitRangeItem.type: [Container, Pod, PersistentVolumeClaim, example.com/a]
Event.type: [Normal, Warning]
signerName: [example.com/a, kubernetes.io/kube-apiserver-client, kubernetes.io/legacy-unknown, example/a, example.com/a/b, example.com/a.b]
verbs resources apiGroups apiVersions namespaces: [a, "*", "", get, pods, pods/log, "*/*", "*/log"]
nonResourceURLs: [/a, "*", /a/*, /a*, /*/a, a, /a//b, "/a b"]
strategy: [OldestEmulationVersion, None]
IngressClassParametersReference.scope: [Cluster, Namespace]
scope: [Namespaced, Cluster, "*"]
fsGroupPolicy: [File, None, ReadWriteOnceWithFSType]
volumeLifecycleModes: [Persistent, Ephemeral]
allocationMode: [ExactCount, All]
matchAttribute: [example.com/a, a, example.com/a-b]
attributes{}: [a, example.com/a, a-b, Bad_Domain/a, a/b/c]
version: [1.2.3, v1, 1.2.3-rc.1+a, "1.2"]
requests request: [a, b, b/c, nobody]
source: [FromClass, FromClaim]
expression valueExpression messageExpression rule: ["true", "1", "'a'", "nobody", "1 +", " "]
CELDeviceSelector.expression: ["true", "device.driver == 'a'", "device.attributes['example.com'].a", "1", nobody, "1 +"]
PriorityLevelConfigurationSpec.type: [Limited, Exempt]
LimitResponse.type: [Reject, Queue]
FlowDistinguisherMethod.type: [ByUser, ByNamespace]
url: ["https://hook.invalid/a", "http://hook.invalid", "https://hook.invalid?a", "https://"]
admissionReviewVersions conversionReviewVersions: [v1, v1beta1, v2]
JSONSchemaProps.type: [string, object, array, integer, "null"]
