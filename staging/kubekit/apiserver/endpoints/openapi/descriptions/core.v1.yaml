# Pods

Pod:
  .: Containers that run together on one node, and share an IP address and volumes.
PodTemplate:
  .: A pod template, stored as an object of its own.
  template: What pods would be made from.
PodTemplateSpec:
  .: What a controller makes its pods from.
  metadata: The labels and annotations that each pod gets.
  spec: The spec that each pod gets.
PodSpec:
  .: What a pod runs, and where and how. Little of it can change once the pod exists.
  volumes: Storage that the containers can mount.
  initContainers: Run to completion one after another before the others start. With restartPolicy Always, one stays running as a sidecar.
  containers: The containers that run side by side. There must be at least one.
  ephemeralContainers: Containers added to a running pod for debugging, through the ephemeralcontainers subresource.
  restartPolicy: When an exited container is started again. The default is Always.
  terminationGracePeriodSeconds: The time between SIGTERM and SIGKILL, which includes the preStop hook. The default is 30.
  activeDeadlineSeconds: How long the pod may run before it is stopped and failed.
  dnsPolicy: Where the pod's name servers come from. ClusterFirst, the default, is the cluster's DNS; Default is the node's; None leaves it to dnsConfig.
  nodeSelector: Labels that the node must have.
  serviceAccountName: The identity with which the pod calls the API. Without one it is the namespace's account named default.
  serviceAccount: The deprecated name of serviceAccountName.
  automountServiceAccountToken: False keeps the account's token out of the containers. It outranks the account's own setting.
  nodeName: The node that runs the pod. The scheduler sets it if you do not.
  hostNetwork: Uses the node's network instead of one of the pod's own.
  hostPID: Lets the containers see all processes of the node.
  hostIPC: Shares the node's message queues, semaphores and shared memory.
  shareProcessNamespace: Lets the pod's containers see and signal each other's processes.
  securityContext: Users, groups and kernel settings for all containers.
  imagePullSecrets: Secrets with credentials for image registries.
  hostname: The host name inside the pod. The default is the pod's name.
  subdomain: With a headless Service of this name, the pod is found in DNS as HOSTNAME.SUBDOMAIN.NAMESPACE.svc.
  affinity: Rules that draw the pod toward or away from nodes and other pods.
  schedulerName: The scheduler that places this pod. The default is default-scheduler.
  tolerations: The node taints that this pod accepts.
  hostAliases: More lines for the pod's /etc/hosts.
  priorityClassName: The PriorityClass that gives the pod its priority.
  priority: Pods with a higher number are scheduled first, and may displace others. Admission copies it from the PriorityClass.
  dnsConfig: Additions to the resolver settings that dnsPolicy gives.
  readinessGates: The pod is not ready until these conditions are True too. Some controller has to set them.
  runtimeClassName: The RuntimeClass that chooses how the containers are run, such as in a sandbox.
  enableServiceLinks: Whether each Service of the namespace gets environment variables in the containers. The default is true.
  preemptionPolicy: Never keeps this pod from displacing those of lower priority. Admission copies it from the PriorityClass.
  overhead: What the runtime needs for the pod, on top of its containers' requests. Admission copies it from the RuntimeClass.
  topologySpreadConstraints: How evenly matching pods must be spread over zones or nodes.
  setHostnameAsFQDN: Makes the host name the pod's full DNS name, and not only its first part.
  os: The operating system that the containers are for. It decides which security settings are allowed.
  hostUsers: False gives the pod a user namespace, so that its root is nobody special on the node. The default is true.
  schedulingGates: The pod is not scheduled until all of these are removed. None can be added later.
  resourceClaims: Devices that must be allocated before the pod starts. Containers name them in resources.claims.
  resources: CPU and memory for the pod as a whole, which its containers share.
  hostnameOverride: The host name that the pod sees, whatever hostname and subdomain say. DNS does not know it. An alpha feature.
PodOS:
  .: The operating system of a pod.
  name: Either linux or windows.
PodReadinessGate:
  .: One more condition for a pod's readiness.
  conditionType: The type of a condition in the pod's status. While it is missing, the pod is not ready.
PodSchedulingGate:
  .: A hold on a pod's scheduling.
  name: Tells whoever is to remove the gate that it is theirs.
PodResourceClaim:
  .: A claim to devices that a pod uses. Name either a claim or a template.
  name: What the pod's containers call the claim.
  resourceClaimName: An existing ResourceClaim, which several pods may share.
  resourceClaimTemplateName: A ResourceClaimTemplate, from which this pod gets a claim of its own.
PodDNSConfig:
  .: Lines for a pod's /etc/resolv.conf.
  nameservers: The IP addresses of name servers. There can be three in all.
  searches: Domains that are tried after a short name.
  options: Settings of the resolver, such as ndots. They replace those of the same name.
PodDNSConfigOption:
  .: One setting of the resolver.
  name: Such as ndots.
  value: Its value, if it takes one.
HostAlias:
  .: One line of /etc/hosts.
  ip: The address.
  hostnames: The names that lead to it.
PodStatus:
  .: How a pod is doing, as its kubelet last reported.
  phase: Pending until its containers have started, then Running, and at the end Succeeded or Failed.
  conditions: The steps toward serving, such as PodScheduled, Initialized, ContainersReady and Ready.
  message: Why the pod is in this phase, for people.
  reason: Why the pod is in this phase, in one word such as Evicted.
  nominatedNodeName: The node on which other pods are being removed to make room for this one. It may still land elsewhere.
  hostIP: The address of the pod's node.
  hostIPs: The node's addresses, one for each IP family. The first is hostIP.
  podIP: The pod's address, once it has one.
  podIPs: The pod's addresses, one for each IP family. The first is podIP.
  startTime: When the kubelet accepted the pod, which is before any image was pulled.
  initContainerStatuses: The state, readiness and restarts of each init container.
  containerStatuses: The state, readiness and restarts of each container.
  qosClass: Follows from requests and limits. When memory runs out, BestEffort pods suffer first and Guaranteed pods last.
  ephemeralContainerStatuses: The state of each container that was added for debugging.
  resize: Deprecated. The conditions PodResizePending and PodResizeInProgress say how a resize is going.
  resourceClaimStatuses: The claims that were made for this pod from templates.
  extendedResourceClaimStatus: The claim that the scheduler made for the pod's extended resources. An alpha feature.
PodStatusResult:
  .: A pod's status without its spec. No resource serves it.
PodCondition:
  .: One aspect of a pod's state.
PodIP:
  .: An address of a pod.
  ip: The IPv4 or IPv6 address.
HostIP:
  .: An address of a pod's node.
  ip: The IPv4 or IPv6 address.
PodResourceClaimStatus:
  .: Which claim was made for one entry of a pod's resourceClaims.
  name: The name of that entry.
  resourceClaimName: The ResourceClaim that was made. Without it, none was needed.
PodExtendedResourceClaimStatus:
  .: A claim that stands in for a pod's requests of extended resources.
  requestMappings: Which request of the claim serves which container's resource.
  resourceClaimName: The ResourceClaim that was made.
ContainerExtendedResourceRequest:
  .: Ties a container's extended resource to a request in a claim.
  containerName: The container that asks.
  resourceName: The extended resource that it asks for.
  requestName: The request in the claim that provides it.
Binding:
  .: Assigns a pod to a node. A scheduler posts one, and the server sets the pod's nodeName.
  metadata: Its name is that of the pod.
  target: The node.

# Containers

Container: &container
  .: One program of a pod, started from an image.
  name: Unique in the pod. It must be a DNS label.
  image: The image to run, such as busybox:1.36.
  command: Replaces the image's entry point. No shell is involved; $(VAR) is expanded from env.
  args: Replaces the image's arguments. $(VAR) is expanded from env.
  workingDir: The directory in which the command starts. The default is the image's.
  ports: The ports that the container listens on. Listing one gives it a name; it opens nothing.
  envFrom: ConfigMaps and Secrets whose every key becomes a variable. Later ones outrank earlier ones, and env outranks all.
  env: Environment variables. They are read once, when the container starts.
  resources: The CPU, memory and other resources that the container needs and may use.
  resizePolicy: Whether a change of its CPU or memory restarts the container.
  restartPolicy: Always makes an init container a sidecar, which starts before the other containers and runs until they have ended.
  restartPolicyRules: Exit codes after which the container is restarted, whatever its restartPolicy says. An alpha feature.
  volumeMounts: Where the pod's volumes appear in the container.
  volumeDevices: Claims that appear in the container as raw block devices.
  livenessProbe: The container is restarted when this check fails.
  readinessProbe: Services send the pod no traffic while this check fails.
  startupProbe: Holds back the other probes until it first succeeds. If it fails, the container is restarted.
  lifecycle: Hooks that run after the start and before the stop.
  terminationMessagePath: A file in which the container can leave last words for its status. The default is /dev/termination-log.
  terminationMessagePolicy: With FallbackToLogsOnError, a container that fails and leaves that file empty reports the end of its log.
  imagePullPolicy: When the image is pulled. The default is Always for the tag latest or no tag, and IfNotPresent otherwise.
  securityContext: The user, capabilities and confinement of this container. It outranks the pod's.
  stdin: Keeps standard input open, for kubectl attach. Otherwise it is at its end at once.
  stdinOnce: Closes standard input for good when the first attached client leaves.
  tty: Gives the container a terminal. It needs stdin.
EphemeralContainer:
  .: A container that is added to a running pod for debugging, as kubectl debug does. It is never restarted, and cannot be removed.
  targetContainerName: The container whose processes this one can see.
EphemeralContainerCommon:
  <<: *container
  .: The fields that an ephemeral container shares with an ordinary one.
  ports: &not_ephemeral Not allowed in an ephemeral container.
  resources: Not allowed in an ephemeral container, which lives on what the pod has to spare.
  resizePolicy: *not_ephemeral
  restartPolicy: *not_ephemeral
  restartPolicyRules: *not_ephemeral
  livenessProbe: *not_ephemeral
  readinessProbe: *not_ephemeral
  startupProbe: *not_ephemeral
  lifecycle: *not_ephemeral
  volumeMounts: Where the pod's volumes appear in the container. They cannot have a subPath.
ContainerPort:
  .: A port that a container listens on.
  name: Lets Services and probes name the port instead of its number. Up to 15 characters.
  hostPort: A port on the node that leads here. Two pods with the same one cannot share a node.
  containerPort: The port on the pod's address.
  protocol: &protocol TCP (the default), UDP or SCTP.
  hostIP: The node's address on which hostPort is open. The default is all of them.
ContainerResizePolicy:
  .: What a change of one resource does to a running container.
  resourceName: Either cpu or memory.
  restartPolicy: NotRequired, the default, changes it in place. RestartContainer starts the container anew.
ContainerRestartRule:
  .: What to do when a container exits in a certain way.
  action: Restart is the only one.
  exitCodes: The exits that the rule is about.
ContainerRestartRuleOnExitCodes:
  .: A set of exit codes.
  operator: In means the codes listed, and NotIn all others.
  values: The exit codes.
ResourceRequirements:
  .: What is set aside for a container or a pod, and the most that it may use.
  limits: The most that may be used. Beyond it CPU is throttled, and memory use is killed.
  requests: What the scheduler sets aside on the node. A request that is left out is taken from the limit.
  claims: Which of the pod's resourceClaims this container uses.
ResourceClaim:
  .: Gives a container the devices of one of its pod's claims.
  name: An entry of the pod's resourceClaims.
  request: Only the devices of this request in the claim. The default is all.
EnvVar:
  .: An environment variable.
  name: The variable's name. It may have any printable ASCII character but the equals sign.
  value: The text of the variable. $(OTHER) is expanded from earlier variables, and $$ stands for one dollar sign.
  valueFrom: Takes the value from a ConfigMap, a Secret or a field of the pod.
EnvVarSource:
  .: Where a variable's value comes from. Set exactly one.
  fieldRef: A field of the pod, such as metadata.name, spec.nodeName or status.podIP.
  resourceFieldRef: A request or a limit of a container.
  configMapKeyRef: One key of a ConfigMap.
  secretKeyRef: One key of a Secret.
  fileKeyRef: One key of a file in an emptyDir volume, which an init container has written. An alpha feature.
EnvFromSource:
  .: A ConfigMap or a Secret whose keys all become variables.
  prefix: Put before each key to make the variable's name.
  configMapRef: The ConfigMap.
  secretRef: The Secret.
ConfigMapEnvSource:
  .: A ConfigMap in the pod's namespace, as variables.
  optional: Lets the container start even if the ConfigMap does not exist.
SecretEnvSource:
  .: A Secret in the pod's namespace, as variables.
  optional: Lets the container start even if the Secret does not exist.
ConfigMapKeySelector:
  .: One value in a ConfigMap of the pod's namespace.
  key: The key in its data.
  optional: Lets the container start without the variable, if the ConfigMap or the key is missing.
SecretKeySelector:
  .: One value in a Secret of the pod's namespace.
  key: The key in its data.
  optional: Lets the container start without the variable, if the Secret or the key is missing.
FileKeySelector:
  .: One value in a file of KEY=VALUE lines.
  volumeName: The volume that holds the file.
  path: The file, relative to the volume.
  key: The key in the file.
  optional: Lets the container start without the variable, if the file or the key is missing.
ObjectFieldSelector:
  .: One field of the pod itself.
  apiVersion: The API version in which the path is written. The default is v1.
  fieldPath: Such as metadata.namespace or metadata.labels['app'].
ResourceFieldSelector:
  .: A request or a limit of a container, as a number.
  containerName: The container. A volume must name one; a variable means its own by default.
  resource: Such as limits.memory or requests.cpu. A limit that is not set gives what the node can allocate.
  divisor: The unit, such as 1Mi or 1m. The number is rounded up. The default is 1.
VolumeMount:
  .: Where one of the pod's volumes appears in a container.
  name: The name of the volume in the pod's spec.
  readOnly: Keeps this container from writing to the volume.
  recursiveReadOnly: Whether mounts below this one are read-only too. Disabled (the default), IfPossible or Enabled.
  mountPath: Where the volume appears in the container. It hides what the image has there.
  subPath: Mounts only this path within the volume. Such a mount does not see updates of a ConfigMap or a Secret.
  mountPropagation: Whether later mounts below this one pass from the node into the container, or both ways. The default is None.
  subPathExpr: Like subPath, with $(VAR) expanded from the container's variables.
VolumeDevice:
  .: Where a claim with volumeMode Block appears in a container.
  name: The name of the volume in the pod's spec.
  devicePath: The path of the device in the container.
Probe:
  .: A check that the kubelet makes of a container, again and again.
  initialDelaySeconds: The wait between the container's start and the first check.
  timeoutSeconds: How long one check may take. The default is 1.
  periodSeconds: The time between checks. The default is 10.
  successThreshold: How many successes in a row make the probe pass. The default is 1, and only a readiness probe may have more.
  failureThreshold: How many failures in a row make the probe fail. The default is 3.
  terminationGracePeriodSeconds: Replaces the pod's grace period when it is this probe that stops the container.
ProbeHandler:
  .: How a probe asks. Set exactly one.
  exec: Runs a command in the container. Exit code 0 is success.
  httpGet: Requests a URL. A code from 200 to 399 is success.
  tcpSocket: Opens a connection to a port.
  grpc: Calls the standard gRPC health service. The answer SERVING is success.
ExecAction:
  .: A command that is run in the container.
  command: The program and its arguments. No shell is involved, unless you name one.
HTTPGetAction:
  .: An HTTP GET request from the kubelet.
  path: The path of the URL.
  port: A number, or the name of one of the container's ports.
  host: Where to connect. The default is the pod's address. To set the Host header, use httpHeaders.
  scheme: HTTP (the default) or HTTPS. The certificate is not checked.
  httpHeaders: More headers for the request.
HTTPHeader:
  .: One header of a request.
  name: Such as Host.
  value: What follows the colon.
TCPSocketAction:
  .: A TCP connection from the kubelet.
  port: A number, or the name of one of the container's ports.
  host: Where to connect. The default is the pod's address.
GRPCAction:
  .: A call of grpc.health.v1.Health/Check.
  port: The port's number. A name will not do.
  service: The service to ask about. The default is the server as a whole.
SleepAction:
  .: A wait, which needs no program in the image.
  seconds: How long to wait.
Lifecycle:
  .: What happens around a container's start and stop.
  postStart: Runs right after the container has started, beside its command. If it fails, the container is killed.
  preStop: Runs before the container is sent its stop signal. Its time counts toward the grace period.
  stopSignal: Replaces the image's stop signal. The pod must name its os. An alpha feature.
LifecycleHandler:
  .: What a hook does. Set exactly one.
  exec: Runs a command in the container.
  httpGet: Requests a URL.
  tcpSocket: Deprecated. It is accepted, but a hook that uses it fails.
  sleep: Waits.
ContainerStatus:
  .: How one container is doing.
  name: The container's name in the spec.
  state: Whether it is waiting, running or has ended.
  lastState: How its previous run ended. Look here when it keeps restarting.
  ready: Whether it runs and passes its readiness probe.
  restartCount: How often it has been started again.
  image: The image that it runs, as the runtime names it.
  imageID: The exact image, by its digest.
  containerID: The runtime's name for it, as RUNTIME://ID.
  started: Whether its postStart hook has ended and its startup probe has passed.
  allocatedResources: The requests that the node has set aside for it.
  resources: The requests and limits that are in force, which lag behind the spec during a resize.
  volumeMounts: Its mounts, as they were made.
  user: Who its first process runs as.
  allocatedResourcesStatus: The health of the devices that it has.
  stopSignal: The signal that it will be stopped with.
ContainerState:
  .: The state of a container. At most one of the three is set.
  waiting: It is not running yet, or not again yet.
  running: It is running.
  terminated: It has ended.
ContainerStateWaiting:
  .: Why a container is not running.
  reason: One word, such as ContainerCreating, ImagePullBackOff or CrashLoopBackOff.
  message: The details.
ContainerStateRunning:
  .: A container that runs.
  startedAt: When this run began.
ContainerStateTerminated:
  .: How a run of a container ended.
  exitCode: Zero is success. Above 128 it mostly means a signal, such as 137 for SIGKILL.
  signal: The signal that ended it, if the runtime says.
  reason: One word, such as Completed, Error or OOMKilled.
  message: Its termination message, or the runtime's complaint.
  startedAt: When this run began.
  finishedAt: When this run ended.
  containerID: The runtime's name for this run, as RUNTIME://ID.
ContainerUser:
  .: Who a container's first process runs as.
  linux: The ids, on Linux.
LinuxContainerUser:
  .: The user and groups of a process.
  uid: The user id.
  gid: The primary group's id.
  supplementalGroups: The ids of its other groups.
VolumeMountStatus:
  .: One mount of a container, as it was made.
  name: The name of the volume.
  mountPath: Where it is in the container.
  readOnly: Whether it is read-only.
  recursiveReadOnly: Enabled or Disabled, which is also how IfPossible turned out.
ResourceStatus:
  .: The devices that a container has of one resource.
  name: The resource's name, or the claim and request that they came from.
  resources: Each device, with its health.
ResourceHealth:
  .: The health of one device.
  resourceID: The device, as its plugin or driver names it.
  health: Healthy, Unhealthy or Unknown.

# Security settings

PodSecurityContext:
  .: Security settings for all containers of a pod. A container's own outrank them.
  seLinuxOptions: &selinux The SELinux label of the processes. By default the runtime picks one.
  windowsOptions: &windows Settings that only Windows nodes use.
  runAsUser: &user The user id that the processes run as. The default is the image's.
  runAsGroup: &group The primary group's id. By default the runtime decides.
  runAsNonRoot: &non_root Refuses to start a container that would run as root.
  supplementalGroups: More groups that the processes belong to.
  supplementalGroupsPolicy: Merge, the default, also gives the groups that the image's /etc/group has for the user. Strict does not.
  fsGroup: A group that the processes belong to, and that is made the owner of the volumes that allow it.
  sysctls: Kernel settings for the pod's own namespaces. The kubelet refuses those that it does not know to be safe.
  fsGroupChangePolicy: With OnRootMismatch, a volume's files are left alone if its top folder already has the right group. The default is Always.
  seccompProfile: &seccomp Which system calls the processes may make.
  appArmorProfile: &apparmor The AppArmor profile that confines the processes.
  seLinuxChangePolicy: How volumes get the pod's SELinux label. Recursive changes every file, and MountOption labels the whole mount at once.
SecurityContext:
  .: Security settings for one container.
  capabilities: Which of root's separate powers are added to the runtime's usual set, or taken from it.
  privileged: Gives the container all capabilities and the node's devices. That is as good as root on the node.
  seLinuxOptions: *selinux
  windowsOptions: *windows
  runAsUser: *user
  runAsGroup: *group
  runAsNonRoot: *non_root
  readOnlyRootFilesystem: Lets the container write only to its volumes.
  allowPrivilegeEscalation: False keeps a process from gaining rights, such as through a setuid program.
  procMount: Unmasked shows the parts of /proc that the runtime normally hides. It needs hostUsers to be false.
  seccompProfile: *seccomp
  appArmorProfile: *apparmor
Capabilities:
  .: Changes to a container's Linux capabilities. Names are written without CAP_.
  add: Those that it gets, such as NET_ADMIN.
  drop: Those that it loses. ALL means every one.
SELinuxOptions:
  .: The four parts of an SELinux label.
  user: The SELinux user.
  role: The SELinux role.
  type: The SELinux type, such as container_t.
  level: The sensitivity and categories, such as s0:c1,c2.
SeccompProfile:
  .: A filter on system calls.
  type: RuntimeDefault is the runtime's own filter, Localhost a file on the node, and Unconfined none.
  localhostProfile: For type Localhost, the file, relative to the kubelet's seccomp folder.
AppArmorProfile:
  .: An AppArmor profile.
  type: RuntimeDefault is the runtime's own profile, Localhost one that the node has loaded, and Unconfined none.
  localhostProfile: For type Localhost, the profile's name.
Sysctl:
  .: One kernel setting.
  name: Such as net.ipv4.ip_local_port_range.
  value: What it is set to.
WindowsSecurityContextOptions:
  .: Security settings for Windows containers.
  gmsaCredentialSpecName: The name of the credential spec of a group managed service account.
  gmsaCredentialSpec: That spec's content, which a webhook fills in.
  runAsUserName: The Windows user that the processes run as.
  hostProcess: Runs the container as a process of the node itself. All of the pod's must agree, and it needs hostNetwork.

# Placement

Affinity:
  .: Rules about where a pod is scheduled. None of them moves a pod that already runs.
  nodeAffinity: Which nodes it needs or prefers, by their labels.
  podAffinity: Which pods it wants to be near.
  podAntiAffinity: Which pods it wants to keep away from.
NodeAffinity:
  .: Which nodes a pod needs or prefers.
  requiredDuringSchedulingIgnoredDuringExecution: The pod is scheduled only on a node that matches. It stays if the node's labels change later.
  preferredDuringSchedulingIgnoredDuringExecution: Each term that a node matches adds its weight to that node's score.
NodeSelector:
  .: Picks nodes.
  nodeSelectorTerms: A node must match at least one of these.
NodeSelectorTerm:
  .: Conditions that a node must all meet. An empty term matches no node.
  matchExpressions: Conditions on the node's labels.
  matchFields: Conditions on the node's fields. Only metadata.name is known.
NodeSelectorRequirement:
  .: One condition on a node.
  key: The label or field.
  operator: How it is compared with the values. Gt and Lt compare whole numbers.
  values: Some for In and NotIn, one for Gt and Lt, and none for Exists and DoesNotExist.
PreferredSchedulingTerm:
  .: A wish for certain nodes.
  weight: How much it counts, from 1 to 100.
  preference: The nodes that are wished for.
PodAffinity:
  .: Which pods a pod wants to be near.
  requiredDuringSchedulingIgnoredDuringExecution: The pod is scheduled only where each of these terms finds a matching pod nearby.
  preferredDuringSchedulingIgnoredDuringExecution: Each matching pod nearby adds the term's weight to a node's score.
PodAntiAffinity:
  .: Which pods a pod wants to keep away from.
  requiredDuringSchedulingIgnoredDuringExecution: The pod is scheduled only where none of these terms finds a matching pod nearby.
  preferredDuringSchedulingIgnoredDuringExecution: Each matching pod nearby takes the term's weight from a node's score.
PodAffinityTerm:
  .: A set of pods, and what counts as being near them.
  labelSelector: The pods, by their labels. Without it, none match.
  namespaces: Where to look for them. Without this and namespaceSelector, it is the pod's own namespace.
  topologyKey: A node label. Nodes with the same value are near each other, so kubernetes.io/hostname means the same node.
  namespaceSelector: More namespaces to look in, by their labels. An empty selector means all.
  matchLabelKeys: Labels in which the other pods must have the same value as this one.
  mismatchLabelKeys: Labels in which the other pods must not have the same value as this one.
WeightedPodAffinityTerm:
  .: A wish to be near some pods, or away from them.
  weight: How much it counts, from 1 to 100.
  podAffinityTerm: The pods, and what counts as near.
TopologySpreadConstraint:
  .: Keeps the number of matching pods about the same in each zone, node or other domain.
  maxSkew: How many more matching pods a domain may have than the one with the fewest.
  topologyKey: A node label. Each of its values is one domain.
  whenUnsatisfiable: DoNotSchedule leaves the pod pending. ScheduleAnyway only prefers the emptier domains.
  labelSelector: The pods that are counted, in the pod's own namespace.
  minDomains: With fewer domains than this, the emptiest is taken to have no pods. Only for DoNotSchedule.
  nodeAffinityPolicy: Honor, the default, counts only the nodes that the pod's node affinity and nodeSelector allow.
  nodeTaintsPolicy: Honor counts only the nodes whose taints the pod tolerates. The default is Ignore.
  matchLabelKeys: Labels in which the counted pods must have the same value as this one, such as pod-template-hash.
Taint:
  .: A mark on a node that keeps away the pods that do not tolerate it.
  key: What the taint is called.
  value: An optional value, which a toleration can ask for.
  effect: NoSchedule keeps new pods off, PreferNoSchedule tries to, and NoExecute also evicts those that run.
  timeAdded: When it was put on.
Toleration:
  .: Lets a pod be on a node despite a taint.
  key: The taint's key. Empty, with the operator Exists, means every taint.
  operator: Equal, the default, needs the same value. Exists takes any.
  value: The taint's value, for the operator Equal.
  effect: The taint's effect. Empty means every effect.
  tolerationSeconds: For NoExecute, how long the pod may stay once the taint is there. The default is for ever.
TopologySelectorTerm:
  .: A part of the cluster, such as some zones.
  matchLabelExpressions: Conditions on node labels that must all hold.
TopologySelectorLabelRequirement:
  .: One condition on a node label.
  key: The label.
  values: It must have one of these values.

# Volumes

Volume:
  .: Storage that a pod's containers can mount. It has a name and one source.
  name: What volumeMounts call it. It must be a DNS label.
VolumeSource:
  .: Where a pod's volume comes from. Set exactly one.
  hostPath: &host_path A file or directory of the node.
  emptyDir: A directory that starts empty and goes with the pod.
  gcePersistentDisk: &gce A disk in Google Compute Engine. Deprecated, and handed on to its CSI driver.
  awsElasticBlockStore: &ebs An EBS disk in AWS. Deprecated, and handed on to its CSI driver.
  gitRepo: A clone of a Git repository. Deprecated; let an init container clone into an emptyDir.
  secret: The keys of a Secret, as files.
  nfs: &nfs A directory that an NFS server exports.
  iscsi: &iscsi A disk that is reached over iSCSI.
  glusterfs: &gluster A GlusterFS volume. Kubernetes no longer mounts these.
  persistentVolumeClaim: Storage that outlives the pod.
  rbd: &rbd A Ceph block device. Kubernetes no longer mounts these; use its CSI driver.
  flexVolume: &flex Storage that a program on the node mounts. Deprecated in favour of CSI.
  cinder: &cinder A disk in OpenStack. Deprecated, and handed on to its CSI driver.
  cephfs: &cephfs A Ceph file system. Kubernetes no longer mounts these; use its CSI driver.
  flocker: &flocker A Flocker dataset. Kubernetes no longer mounts these.
  downwardAPI: Fields of the pod itself, as files.
  fc: &fc A disk that is reached over Fibre Channel.
  azureFile: &azure_file A share in Azure Files. Deprecated, and handed on to its CSI driver.
  configMap: The keys of a ConfigMap, as files.
  vsphereVolume: &vsphere A disk in vSphere. Deprecated, and handed on to its CSI driver.
  quobyte: &quobyte A Quobyte volume. Kubernetes no longer mounts these.
  azureDisk: &azure_disk A disk in Azure. Deprecated, and handed on to its CSI driver.
  photonPersistentDisk: &photon A disk of Photon Controller. Kubernetes no longer mounts these.
  projected: Secrets, ConfigMaps, pod fields and tokens together in one directory.
  portworxVolume: &portworx A Portworx volume. Deprecated, and handed on to its CSI driver.
  scaleIO: &scaleio A ScaleIO volume. Kubernetes no longer mounts these.
  storageos: &storageos A StorageOS volume. Kubernetes no longer mounts these.
  csi: A volume that a CSI driver makes for this pod alone, with no claim.
  ephemeral: A claim that is made for this pod, and deleted with it.
  image: The files of an OCI image, read-only.
PersistentVolumeSource:
  .: Where a PersistentVolume's data is. Set exactly one.
  gcePersistentDisk: *gce
  awsElasticBlockStore: *ebs
  hostPath: A directory of whichever node the pod is on. Good only for trying things on one node.
  glusterfs: *gluster
  nfs: *nfs
  rbd: *rbd
  iscsi: *iscsi
  cinder: *cinder
  cephfs: *cephfs
  fc: *fc
  flocker: *flocker
  flexVolume: *flex
  azureFile: *azure_file
  vsphereVolume: *vsphere
  quobyte: *quobyte
  azureDisk: *azure_disk
  photonPersistentDisk: *photon
  portworxVolume: *portworx
  scaleIO: *scaleio
  local: A disk or directory of one node, which nodeAffinity must name.
  storageos: *storageos
  csi: Storage that a CSI driver provides.
EmptyDirVolumeSource:
  .: A directory that starts empty. It survives a container's restart, but not the pod's deletion.
  medium: Memory makes it a tmpfs, whose files count as the container's memory. The default is the node's disk.
  sizeLimit: The most that it may hold. On disk, a pod that goes beyond it is evicted.
HostPathVolumeSource:
  .: A path on the node. It lets a pod reach outside its container, so policies often forbid it.
  path: The path on the node. Links are followed.
  type: What must be there, or be created, such as Directory or FileOrCreate. By default nothing is checked.
ConfigMapVolumeSource:
  .: A ConfigMap as a directory, with a file for each key. The files follow its changes.
  items: &items Only these keys, under these paths. The default is every key, under its own name.
  defaultMode: &default_mode The files' permission bits. The default is 0644, which in JSON is 420.
  optional: &optional_map Lets the pod start even if the ConfigMap or a listed key is missing.
SecretVolumeSource:
  .: A Secret as a directory in memory, with a file for each key. The files follow its changes.
  secretName: A Secret in the pod's namespace.
  items: *items
  defaultMode: *default_mode
  optional: &optional_secret Lets the pod start even if the Secret or a listed key is missing.
KeyToPath:
  .: Puts one key into one file.
  key: The key in the ConfigMap or Secret.
  path: &file_path The file, relative to the volume. It must not lead out of it.
  mode: &mode This file's permission bits, in place of defaultMode.
DownwardAPIVolumeSource:
  .: Fields of the pod as files. Labels and annotations follow their changes.
  items: The files.
  defaultMode: *default_mode
DownwardAPIVolumeFile:
  .: One file with something about the pod.
  path: *file_path
  fieldRef: The pod's name, namespace, uid, labels or annotations.
  resourceFieldRef: A request or a limit of a container.
  mode: *mode
ProjectedVolumeSource:
  .: Several sources of files in one directory.
  sources: The sources. No two may write the same path.
  defaultMode: *default_mode
VolumeProjection:
  .: One source of a projected volume. Set exactly one.
  secret: The keys of a Secret.
  downwardAPI: Fields of the pod.
  configMap: The keys of a ConfigMap.
  serviceAccountToken: A token of the pod's service account.
  clusterTrustBundle: Certificates of authorities, from ClusterTrustBundles. Off by default.
  podCertificate: A key and a certificate that the kubelet obtains for the pod. An alpha feature.
ConfigMapProjection:
  .: A ConfigMap's keys, as files of a projected volume.
  items: *items
  optional: *optional_map
SecretProjection:
  .: A Secret's keys, as files of a projected volume.
  items: *items
  optional: *optional_secret
DownwardAPIProjection:
  .: Fields of the pod, as files of a projected volume.
  items: The files.
ServiceAccountTokenProjection:
  .: A token that is bound to the pod. The kubelet replaces it before it expires.
  audience: Who is meant to accept the token. The default is the API server.
  expirationSeconds: How long each token lasts. The default is an hour, and the least ten minutes.
  path: *file_path
ClusterTrustBundleProjection:
  .: The certificates of some ClusterTrustBundles, in one PEM file.
  name: One bundle, by its name.
  signerName: The bundles of this signer, in place of a name.
  labelSelector: Which of that signer's bundles. Without it none match, and with an empty one all.
  optional: Lets the pod start even if no bundle is found.
  path: *file_path
PodCertificateProjection:
  .: A private key and its certificate, which the kubelet renews.
  signerName: The signer that is asked for the certificate.
  keyType: The sort of key, such as ED25519, ECDSAP256 or RSA3072.
  maxExpirationSeconds: The longest that a certificate may last. The default is a day.
  credentialBundlePath: One file with the key and then the certificates, which can be read in one step.
  keyPath: A file with only the key.
  certificateChainPath: A file with only the certificates.
PersistentVolumeClaimVolumeSource:
  .: The volume that a claim is bound to.
  claimName: A PersistentVolumeClaim in the pod's namespace.
EphemeralVolumeSource:
  .: A claim that lives as long as its pod.
  volumeClaimTemplate: What the claim is made from. It is named POD-VOLUME.
PersistentVolumeClaimTemplate:
  .: What a claim is made from.
  metadata: The labels and annotations that the claim gets.
  spec: The spec that the claim gets.
ImageVolumeSource:
  .: An OCI image or artifact, as a read-only directory.
  reference: The image, named as a container's is.
  pullPolicy: When it is pulled. The default is Always for the tag latest, and IfNotPresent otherwise.
LocalVolumeSource:
  .: Storage that is attached to one node.
  path: A directory or a block device on that node.
NFSVolumeSource:
  .: *nfs
  server: The server's name or address.
  path: The directory that it exports.
CSIVolumeSource:
  .: A volume that a CSI driver makes for one pod.
  driver: The driver's name.
  volumeAttributes: Settings that only the driver understands.
  nodePublishSecretRef: &publish A Secret that the driver is given when it mounts the volume for a pod.
CSIPersistentVolumeSource:
  .: A volume of a CSI driver.
  driver: The driver's name.
  volumeHandle: What the driver calls this volume.
  volumeAttributes: Settings that only the driver understands.
  controllerPublishSecretRef: A Secret that the driver is given when it attaches the volume to a node.
  nodeStageSecretRef: A Secret that the driver is given when it prepares the volume on a node.
  nodePublishSecretRef: *publish
  controllerExpandSecretRef: A Secret that the driver is given when it enlarges the volume.
  nodeExpandSecretRef: A Secret that the driver is given when it enlarges the file system on a node.
AWSElasticBlockStoreVolumeSource:
  .: *ebs
  volumeID: The disk's id in AWS.
  partition: &partition The partition to mount, counted from 1. The default is the whole disk.
GCEPersistentDiskVolumeSource:
  .: *gce
  pdName: The disk's name in Compute Engine.
  partition: *partition
AzureDiskVolumeSource:
  .: *azure_disk
  diskName: The disk's name.
  diskURI: The disk's URI in Azure.
  cachingMode: What the host caches. The default is ReadWrite.
  kind: Managed for a managed disk. Shared, the default, and Dedicated are blobs in a storage account.
AzureFileVolumeSource: &azure_file_fields
  .: *azure_file
  secretName: The Secret with the storage account's name and key.
  shareName: The share's name.
AzureFilePersistentVolumeSource:
  <<: *azure_file_fields
  secretNamespace: The namespace of that Secret. The default is the pod's.
CephFSVolumeSource: &cephfs_fields
  .: *cephfs
  monitors: The addresses of Ceph's monitors.
  path: The directory to mount. The default is the root.
  user: The Ceph user. The default is admin.
  secretFile: A file on the node with that user's key, in place of secretRef.
CephFSPersistentVolumeSource: *cephfs_fields
CinderVolumeSource: &cinder_fields
  .: *cinder
  volumeID: The disk's id in Cinder.
CinderPersistentVolumeSource: *cinder_fields
FCVolumeSource:
  .: *fc
  targetWWNs: The world wide names of the targets. They go with lun.
  lun: The disk's logical unit number at those targets.
  wwids: The disk's own world wide ids, in place of targetWWNs and lun.
FlexVolumeSource: &flex_fields
  .: *flex
  driver: The program's name, as VENDOR/DRIVER.
  options: Settings that are passed to it.
FlexPersistentVolumeSource: *flex_fields
FlockerVolumeSource:
  .: *flocker
  datasetName: The dataset, by its name.
  datasetUUID: The dataset, by its id.
GitRepoVolumeSource:
  .: A directory into which a Git repository is cloned. Deprecated, and off by default.
  repository: The repository's URL.
  revision: The commit to check out.
  directory: Where in the volume the clone goes. A dot means the volume itself.
GlusterfsVolumeSource: &gluster_fields
  .: *gluster
  endpoints: The Endpoints object that lists the servers.
  path: The volume's name in GlusterFS.
GlusterfsPersistentVolumeSource:
  <<: *gluster_fields
  endpointsNamespace: The namespace of that Endpoints object. The default is the claim's.
ISCSIVolumeSource: &iscsi_fields
  .: *iscsi
  targetPortal: The target's address, with its port if that is not 3260.
  iqn: The target's iSCSI qualified name.
  lun: The disk's logical unit number.
  iscsiInterface: The node's iSCSI interface. The default uses TCP.
  portals: More addresses of the same target.
  chapAuthDiscovery: Uses CHAP when looking for targets.
  chapAuthSession: Uses CHAP when logging in.
  initiatorName: The name that the node gives itself for this connection.
ISCSIPersistentVolumeSource: *iscsi_fields
PhotonPersistentDiskVolumeSource:
  .: *photon
  pdID: The disk's id.
PortworxVolumeSource:
  .: *portworx
  volumeID: The volume's id in Portworx.
QuobyteVolumeSource:
  .: *quobyte
  registry: The registries, as HOST:PORT with commas between them.
  volume: The volume's name.
  user: The user that access is mapped to.
  group: The group that access is mapped to.
  tenant: The tenant that owns the volume.
RBDVolumeSource: &rbd_fields
  .: *rbd
  monitors: The addresses of Ceph's monitors.
  image: The block device's name.
  pool: The pool that holds it. The default is rbd.
  user: The Ceph user. The default is admin.
  keyring: A file on the node with that user's key, in place of secretRef. The default is /etc/ceph/keyring.
RBDPersistentVolumeSource: *rbd_fields
ScaleIOVolumeSource: &scaleio_fields
  .: *scaleio
  gateway: The address of ScaleIO's API.
  system: The name of the storage system.
  sslEnabled: Speaks TLS to the gateway.
  protectionDomain: The protection domain that holds the pool.
  storagePool: The pool that holds the volume.
  storageMode: ThinProvisioned (the default) or ThickProvisioned.
  volumeName: The volume's name in ScaleIO.
ScaleIOPersistentVolumeSource: *scaleio_fields
StorageOSVolumeSource: &storageos_fields
  .: *storageos
  volumeName: The volume's name in StorageOS.
  volumeNamespace: Its namespace in StorageOS. The default is the pod's.
StorageOSPersistentVolumeSource: *storageos_fields
VsphereVirtualDiskVolumeSource:
  .: *vsphere
  volumePath: The path of the disk's vmdk file.
  storagePolicyName: The storage policy, by its name.
  storagePolicyID: The id of that policy.

# Persistent volumes and claims

PersistentVolume:
  .: A piece of storage that outlives pods. Pods reach it through a claim.
PersistentVolumeSpec:
  .: What a volume is, and what it offers.
  capacity: Its size, under the key storage.
  accessModes: From how many nodes or pods it can be mounted, and whether for writing.
  claimRef: The claim that it is bound to, or kept for.
  persistentVolumeReclaimPolicy: What becomes of it when its claim is deleted. Retain, the default, keeps the data; Delete removes it; Recycle is deprecated.
  storageClassName: The StorageClass that it belongs to. Only claims of the same class can bind to it.
  mountOptions: Options for the mount, such as ro. Nothing checks them until then.
  volumeMode: Filesystem (the default), or Block for a raw device.
  nodeAffinity: The nodes from which it can be reached. Its pods are scheduled only there.
  volumeAttributesClassName: The VolumeAttributesClass whose settings it has.
VolumeNodeAffinity:
  .: The nodes from which a volume can be reached.
  required: A node must match this.
PersistentVolumeStatus:
  .: Where a volume is in its life.
  phase: Available, then Bound, then Released once its claim is gone. Failed if it could not be reclaimed.
  message: Why it is in this phase, for people.
  reason: Why it is in this phase, in one word.
  lastPhaseTransitionTime: When the phase last changed.
PersistentVolumeClaim:
  .: A request for storage, which is bound to one PersistentVolume.
PersistentVolumeClaimSpec:
  .: The storage that is asked for.
  accessModes: From how many nodes or pods the volume must be mountable, and whether for writing.
  selector: Labels that an existing volume must have.
  resources: The least size, under requests.storage. Raising it later asks for the volume to grow.
  volumeName: The volume that the claim is bound to. Set it yourself to ask for a certain one.
  storageClassName: The StorageClass that is to make the volume. Left out, it is the default class; empty, it is no class.
  volumeMode: Filesystem (the default), or Block for a raw device.
  dataSource: A snapshot or another claim whose data the new volume starts with.
  dataSourceRef: Like dataSource, but of any kind for which a populator is installed.
  volumeAttributesClassName: The VolumeAttributesClass whose settings the volume is to have. It can be changed later.
VolumeResourceRequirements:
  .: The size of a volume.
  limits: The most, under the key storage. Few provisioners read it.
  requests: The least, under the key storage.
PersistentVolumeClaimStatus:
  .: What a claim has got.
  phase: Pending, then Bound. Lost if its volume has gone.
  accessModes: The modes that its volume has.
  capacity: The size that its volume has, which may be more than was asked.
  allocatedResources: The size that the volume is being enlarged to.
  allocatedResourceStatuses: How that enlargement is going.
  currentVolumeAttributesClassName: The VolumeAttributesClass whose settings are in force.
  modifyVolumeStatus: How a change to another such class is going.
PersistentVolumeClaimCondition:
  .: One aspect of a claim's state, such as Resizing.
ModifyVolumeStatus:
  .: How the change of a volume's attributes is going.
  targetVolumeAttributesClassName: The class that it is being changed to.
  status: Pending, InProgress, or Infeasible if the driver has refused.

# Services

Service:
  .: One stable address in front of a changing set of pods.
ServiceSpec:
  .: Which pods a Service stands for, and how it is reached.
  ports: The ports that the Service offers.
  selector: The labels of the pods that get the traffic. Without it, you write the EndpointSlices yourself.
  clusterIP: The Service's address. It is allocated if left out; None gives a headless Service, whose DNS name leads straight to the pods.
  clusterIPs: Its addresses, one for each IP family. The first is clusterIP.
  type: ClusterIP is reached from inside the cluster, NodePort on every node too, and LoadBalancer on an outside address too. ExternalName is only a DNS alias.
  externalIPs: More addresses for which the nodes take traffic. Routing them to a node is up to you.
  sessionAffinity: ClientIP keeps each client with one pod. The default is None.
  loadBalancerIP: The outside address to ask the cloud for. Deprecated, and not every cloud reads it.
  loadBalancerSourceRanges: Only clients in these CIDR ranges may use the load balancer.
  externalName: For type ExternalName, the DNS name that the Service's name stands for.
  externalTrafficPolicy: With Local, a node passes outside traffic only to its own pods, which then see the client's address. The default is Cluster.
  healthCheckNodePort: The port on which a load balancer asks each node whether it has pods, when externalTrafficPolicy is Local.
  publishNotReadyAddresses: Counts pods as ready even when they are not, so that the members of a StatefulSet can find each other.
  sessionAffinityConfig: How long a client is kept with its pod.
  ipFamilies: IPv4, IPv6 or both, in the order of clusterIPs.
  ipFamilyPolicy: Whether the Service has one IP family (the default), two if the cluster has them, or two for certain.
  allocateLoadBalancerNodePorts: False gives a LoadBalancer no node ports, for balancers that reach pods directly. The default is true.
  loadBalancerClass: Leaves the Service to another implementation of load balancers than the cloud's own.
  internalTrafficPolicy: With Local, traffic from inside the cluster goes only to pods on the same node. The default is Cluster.
  trafficDistribution: A wish to keep traffic near its source, such as PreferClose for the same zone.
ServicePort:
  .: One port of a Service.
  name: Tells it from the Service's other ports. It is needed if there are several.
  protocol: *protocol
  appProtocol: &app_protocol A hint at what is spoken on the port, such as http or kubernetes.io/h2c.
  port: The port on the Service's address.
  targetPort: The pods' port, by number or name. The default is the same as port.
  nodePort: The port on every node, for the types NodePort and LoadBalancer. It is allocated if left out.
SessionAffinityConfig:
  .: Settings for session affinity.
  clientIP: Those for affinity by the client's address.
ClientIPConfig:
  .: Settings for affinity by the client's address.
  timeoutSeconds: How long an idle client is remembered. The default is three hours, and the most a day.
ServiceStatus:
  .: What a Service has been given.
  loadBalancer: Its load balancer, once the cloud has made one.
LoadBalancerStatus:
  .: Where a load balancer is.
  ingress: The addresses at which it takes traffic.
LoadBalancerIngress:
  .: One way in to a load balancer.
  ip: Its IP address.
  hostname: Its DNS name, with clouds that give a name instead of an address.
  ipMode: VIP, the default, if packets reach the nodes still addressed to this IP. Proxy if the balancer readdresses them.
  ports: How each port is doing.
PortStatus:
  .: How one port of a load balancer is doing.
  port: The port's number.
  protocol: TCP, UDP or SCTP.
  error: What is wrong with it, in one word.
Endpoints:
  .: The addresses behind the Service of the same name. Deprecated in favour of EndpointSlices.
  subsets: Groups of addresses that have the same ports.
EndpointSubset:
  .: Addresses that each have all of these ports.
  addresses: Those that are ready for traffic.
  notReadyAddresses: Those that are not.
  ports: The ports that they listen on.
EndpointAddress:
  .: One address behind a Service.
  ip: The address. It must not be loopback or link-local.
  hostname: Its own name in DNS, below that of a headless Service.
  nodeName: The node that it is on.
  targetRef: The pod that has it.
EndpointPort:
  .: One port of the addresses behind a Service.
  name: The name of the Service's port that leads here.
  port: The port's number.
  protocol: *protocol
  appProtocol: *app_protocol

# Nodes

Node:
  .: A machine that runs pods. Its kubelet registers it.
NodeSpec:
  .: What the cluster has decided about a node.
  podCIDR: The range from which its pods get their addresses.
  podCIDRs: Those ranges, one for each IP family. The first is podCIDR.
  providerID: What its cloud calls the machine.
  unschedulable: Keeps new pods off the node. kubectl cordon sets it.
  taints: Keep away the pods that do not tolerate them.
  configSource: No longer used. It named a ConfigMap with the kubelet's settings.
  externalID: No longer used.
NodeStatus:
  .: What a node has and how it is, as its kubelet reports.
  capacity: All the resources that the machine has.
  allocatable: The resources that pods can request on this node, which is the capacity less what is reserved.
  phase: No longer used.
  conditions: Whether it is Ready, and whether it is short of memory, disk or process ids.
  addresses: The addresses and names at which it is reached.
  daemonEndpoints: The port of its kubelet.
  nodeInfo: Its system and the versions of its software.
  images: The largest images that it has already pulled.
  volumesInUse: The attachable volumes that its pods have mounted.
  volumesAttached: The volumes that are attached to it.
  config: No longer used. It said which configSource was in force.
  runtimeHandlers: The ways in which its runtime can run pods, which RuntimeClasses name.
  features: What its runtime can do.
NodeCondition:
  .: One aspect of a node's health.
  lastHeartbeatTime: When the kubelet last reported it.
NodeAddress:
  .: One address or name of a node.
  type: Hostname, InternalIP, ExternalIP, InternalDNS or ExternalDNS.
  address: The address or name.
NodeDaemonEndpoints:
  .: Where a node's own programs listen.
  kubeletEndpoint: Where its kubelet does.
DaemonEndpoint:
  .: Where a program listens.
  Port: The port's number. This one field is spelled with a capital.
NodeSystemInfo:
  .: Facts about a node's machine and software.
  machineID: The content of /etc/machine-id.
  systemUUID: The id that the firmware gives the machine.
  bootID: Changes whenever the machine restarts.
  kernelVersion: As uname -r prints it.
  osImage: The distribution, from /etc/os-release.
  containerRuntimeVersion: The runtime and its version, such as containerd://2.1.0.
  kubeletVersion: The kubelet's version.
  kubeProxyVersion: Deprecated. The kubelet never really knew it.
  operatingSystem: Such as linux.
  architecture: Such as amd64 or arm64.
  swap: Its swap space.
NodeSwapStatus:
  .: A node's swap space.
  capacity: Its size in bytes.
ContainerImage:
  .: An image that a node has.
  names: Its tags and digests.
  sizeBytes: Its size.
AttachedVolume:
  .: A volume that is attached to a node.
  name: The volume, by its plugin and its id.
  devicePath: The device under which the node sees it.
NodeFeatures:
  .: What a node's runtime can do, with any handler.
  supplementalGroupsPolicy: Whether it honours a pod's supplementalGroupsPolicy.
NodeRuntimeHandler:
  .: One way in which a runtime can run pods.
  name: What a RuntimeClass calls it. Empty for the default one.
  features: What it can do.
NodeRuntimeHandlerFeatures:
  .: What a runtime handler can do.
  recursiveReadOnlyMounts: Whether it can make a mount and all below it read-only.
  userNamespaces: Whether it can give a pod a user namespace.
NodeConfigSource:
  .: No longer used. Where a kubelet was to read its settings.
  configMap: The ConfigMap that held them.
ConfigMapNodeConfigSource:
  .: No longer used. A ConfigMap with a kubelet's settings.
  namespace: Its namespace.
  name: Its name.
  uid: Its uid, in a status.
  resourceVersion: Its version, in a status.
  kubeletConfigKey: The key under which the settings were.
NodeConfigStatus:
  .: No longer used. Which settings a kubelet had taken from the API.
  assigned: Those that it was to use.
  active: Those that it was using.
  lastKnownGood: Those that it would fall back on.
  error: Why it could not use the assigned ones.
AvoidPods:
  .: The content of an old node annotation that kept some controllers' pods away. Taints have replaced it.
  preferAvoidPods: Whose pods.
PreferAvoidPodsEntry:
  .: One group of pods that a node would rather not have.
  podSignature: Which pods.
  evictionTime: When the entry was added.
  reason: Why, in one word.
  message: Why, for people.
PodSignature:
  .: A group of pods.
  podController: The controller that owns them.

# Configuration and identity

ConfigMap:
  .: Configuration that pods read as files or environment variables. It holds up to 1 MiB.
  immutable: &immutable Once true, the data can never change again.
  data: Text values, by key.
  binaryData: Values that are not text, in base64. A key cannot be both here and in data.
Secret:
  .: Like a ConfigMap, for values that few should be able to read.
  immutable: *immutable
  data: The values, in base64, which hides nothing.
  stringData: Values as plain text, for writing only. They are merged into data.
  type: What the Secret is for, which decides the keys that it must have. The default is Opaque.
ServiceAccount:
  .: An identity for pods.
  secrets: Secrets that belong to the account. Tokens are no longer listed here.
  imagePullSecrets: Credentials for image registries, given to each of its pods that names none.
  automountServiceAccountToken: False keeps its token out of pods that do not ask for it.

# Namespaces and their limits

Namespace:
  .: A scope for names, permissions and quotas. Deleting it deletes all that is in it.
NamespaceSpec:
  .: What must happen before a namespace can go.
  finalizers: Who has yet to clean it out. They are removed through the finalize subresource.
NamespaceStatus:
  .: Whether a namespace is in use, or on its way out.
  phase: Active, or Terminating, in which nothing new can be created.
  conditions: What is holding up its deletion.
NamespaceCondition:
  .: One thing that may hold up a namespace's deletion.
ResourceQuota:
  .: Limits the total that a namespace may use. A request that would go beyond it is refused.
ResourceQuotaSpec:
  .: The limits of a quota, and what they apply to.
  hard: The limits, such as requests.cpu, pods or count/deployments.apps.
  scopes: Counts only the objects that fit all of these, such as BestEffort.
  scopeSelector: Like scopes, but able to name values, such as priority classes.
ResourceQuotaStatus:
  .: How much of a quota is taken.
  hard: The limits that are in force.
  used: What the namespace uses now.
ScopeSelector:
  .: Picks the objects that a quota counts.
  matchExpressions: Conditions that must all hold.
ScopedResourceSelectorRequirement:
  .: One condition on the objects that a quota counts.
  scopeName: What is looked at, such as PriorityClass.
  operator: How it is compared with the values. Most scopes allow only Exists.
  values: Some for In and NotIn, and none otherwise.
LimitRange:
  .: Defaults and bounds for the resources of each container, pod or claim in a namespace.
LimitRangeSpec:
  .: The defaults and bounds.
  limits: One entry for each sort of object.
LimitRangeItem:
  .: Defaults and bounds for one sort of object.
  type: Container, Pod or PersistentVolumeClaim.
  max: The most that one may have of each resource.
  min: The least that one may ask for.
  default: The limits of a container that names none.
  defaultRequest: The requests of a container that names none.
  maxLimitRequestRatio: How many times its request a limit may be.

# Replication controllers

ReplicationController:
  .: The older form of a ReplicaSet, whose selector is a plain map.
ReplicationControllerSpec:
  .: How many pods there should be, and of what sort.
  replicas: How many pods should run. The default is 1.
  minReadySeconds: How long a new pod must stay ready before it counts as available.
  selector: The labels of its pods. The default is those of the template.
  template: What the pods are made from. Changing it does not touch the pods that exist.
ReplicationControllerStatus:
  .: The pods of a replication controller, counted.
  replicas: How many there are.
  fullyLabeledReplicas: How many have all the labels of the template.
  readyReplicas: How many are ready.
  availableReplicas: How many have been ready for minReadySeconds.
ReplicationControllerCondition:
  .: One aspect of a replication controller's state. ReplicaFailure means that it cannot create or delete a pod.

# Events and references

Event:
  .: A short-lived note about something that happened to an object. It is kept for about an hour.
  involvedObject: The object that it is about.
  reason: What happened, in one word such as Scheduled or BackOff.
  message: What happened, for people.
  source: Who reports it.
  firstTimestamp: When it first happened.
  lastTimestamp: When it last happened.
  count: How often it has happened.
  type: Normal or Warning.
  eventTime: When it first happened, to the microsecond. Newer programs set this in place of firstTimestamp.
  series: Its repeats. Newer programs set this in place of count and lastTimestamp.
  action: What was done or tried, such as Binding.
  related: A second object that had a part in it.
  reportingComponent: The program that reports it.
  reportingInstance: Which running copy of that program.
EventSeries:
  .: The repeats of an event.
  count: How many there have been.
  lastObservedTime: When the last one was.
EventSource:
  .: Who reports an event.
  component: The program, such as kubelet.
  host: The node that it runs on.
ObjectReference:
  .: Points at an object, or at a part of one.
  kind: &kind The object's kind.
  namespace: &namespace The object's namespace.
  name: &name The object's name.
  uid: The object's uid, which tells it from others that had its name.
  apiVersion: The object's API group and version.
  resourceVersion: The version of the object that is meant.
  fieldPath: The part that is meant, such as spec.containers{web}.
LocalObjectReference:
  .: Points at an object in the same namespace.
  name: The object's name, in the same namespace.
TypedLocalObjectReference:
  .: Points at an object of any kind in the same namespace.
  apiGroup: &api_group The object's API group. Without it, the core group.
  kind: *kind
  name: *name
TypedObjectReference:
  .: Points at an object of any kind.
  apiGroup: *api_group
  kind: *kind
  name: *name
  namespace: The object's namespace, if it is another. That one must allow it with a ReferenceGrant. An alpha feature.
SecretReference:
  .: Points at a Secret in any namespace.
  name: *name
  namespace: *namespace
SerializedReference:
  .: A reference, wrapped so that it can be written as an object of its own.
  reference: The reference.
Preconditions:
  .: What must be true for an operation to go ahead.
  uid: The object must have this uid.

# Options of subresources, and the rest

PodLogOptions:
  .: The query parameters of a pod's log.
  container: &which Which container. It can be left out if the pod has only one.
  follow: Keeps sending new lines for as long as the container runs.
  previous: The log of the container's run before this one.
  sinceSeconds: Only the lines of the last so many seconds.
  sinceTime: Only the lines since this time.
  timestamps: Puts the time before each line.
  tailLines: Only so many lines from the end.
  limitBytes: Stops after about this many bytes, even within a line.
  insecureSkipTLSVerifyBackend: Lets the API server read the log from a kubelet whose certificate it cannot verify.
  stream: All (the default), Stdout or Stderr. An alpha feature.
PodAttachOptions: &attach
  .: The query parameters for attaching to a container's running process.
  stdin: Passes the client's input to the process.
  stdout: Passes its output to the client.
  stderr: Passes its error output to the client.
  tty: Uses a terminal, which has only one output.
  container: *which
PodExecOptions:
  <<: *attach
  .: The query parameters for running a command in a container.
  command: The program and its arguments, one to a parameter. No shell is involved.
PodPortForwardOptions:
  .: The query parameters for forwarding ports to a pod.
  ports: The pod's ports. Only clients that use WebSocket channels name them here.
PodProxyOptions:
  .: The options of a request that is passed on to a pod.
  path: The path that is asked of the pod.
ServiceProxyOptions:
  .: The options of a request that is passed on to a Service.
  path: The path that is asked of the Service.
NodeProxyOptions:
  .: The options of a request that is passed on to a node.
  path: The path that is asked of the node.
ComponentStatus:
  .: The health of etcd, the scheduler or the controller manager. Deprecated.
  conditions: Whether it is healthy.
ComponentCondition:
  .: Whether a component is healthy.
  error: Why the check failed.
RangeAllocation:
  .: How upstream records which ports or addresses of a range are taken. No resource serves it.
  range: The range.
  data: One bit for each of its members.
List:
  .: Objects of any kinds in one document, as kubectl prints them.
