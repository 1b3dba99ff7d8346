# What `kubectl explain` says. A key is `Type`, `Type.field`, or a field's bare name wherever it appears.
apiVersion: The API group and version of this object, such as apps/v1.
kind: The type of this object, such as Deployment.
metadata: The name, labels and bookkeeping that every object has.
spec: The state that you ask for.
status: The state that was last observed. The system writes it.
conditions: Aspects of the state, each True, False or Unknown, with the reason.
observedGeneration: The metadata.generation that this status was worked out from.
replicas: The number of pods.
selector: Picks objects by their labels.
template: What the pods are made from.
minReadySeconds: How long a new pod must stay ready before it counts as available.
revisionHistoryLimit: How many old revisions are kept for a rollback.
maxSurge: How many pods, or what percentage, may exist beyond the wanted number during an update.
maxUnavailable: How many pods, or what percentage, may be unavailable at one time.
protocol: TCP (the default), UDP or SCTP.
storageClassName: The StorageClass that the volume belongs to.
accessModes: From how many nodes or pods the volume can be mounted, and whether for writing.
runAsUser: The user id that the processes run as.
runAsNonRoot: Refuses to start a container that would run as root.
immutable: Once true, the data can never change again.

ObjectMeta.name: Unique among the objects of this kind in the namespace. It cannot change.
ObjectMeta.generateName: A prefix to which the server adds a random suffix, when no name is given.
ObjectMeta.namespace: The namespace that the object lives in. Empty for cluster-wide kinds.
ObjectMeta.labels: Short key-value pairs by which selectors find the object.
ObjectMeta.annotations: Key-value pairs for tools. Selectors do not see them.
ObjectMeta.uid: Tells this object from earlier ones of the same name. The server sets it.
ObjectMeta.resourceVersion: Changes with every write. An update that sends an old one is refused.
ObjectMeta.generation: Counts the changes to what is asked for.
ObjectMeta.creationTimestamp: When the server created the object.
ObjectMeta.deletionTimestamp: Set once deletion is requested, to the end of the grace period.
ObjectMeta.finalizers: Work that must be done before a deleted object may go.
ObjectMeta.ownerReferences: The objects that this one belongs to. It is deleted when all are gone.
ObjectMeta.managedFields: Which client set which fields, for server-side apply.
LabelSelector.matchLabels: Labels that must all be present with these values.
LabelSelector.matchExpressions: Conditions on labels that must all hold.

Pod: Containers that run together on one node, and share an IP address and volumes.
PodSpec.containers: The containers that run side by side. There must be at least one.
PodSpec.initContainers: Run to completion one after another before the others start. With restartPolicy Always, one stays running as a sidecar.
PodSpec.ephemeralContainers: Containers added to a running pod for debugging.
PodSpec.volumes: Storage that the containers can mount.
PodSpec.restartPolicy: When an exited container is started again. The default is Always.
PodSpec.terminationGracePeriodSeconds: The time between SIGTERM and SIGKILL. The default is 30.
PodSpec.activeDeadlineSeconds: How long the pod may run before it is failed.
PodSpec.nodeName: The node that runs the pod. The scheduler sets it if you do not.
PodSpec.nodeSelector: Labels that the node must have.
PodSpec.affinity: Rules that draw the pod toward or away from nodes and other pods.
PodSpec.tolerations: The node taints that this pod accepts.
PodSpec.topologySpreadConstraints: How evenly matching pods must be spread over zones or nodes.
PodSpec.schedulerName: The scheduler that places this pod.
PodSpec.schedulingGates: The pod is not scheduled until all of these are removed.
PodSpec.priorityClassName: The PriorityClass that gives the pod its priority.
PodSpec.serviceAccountName: The identity with which the pod calls the API.
PodSpec.imagePullSecrets: Secrets with credentials for image registries.
PodSpec.hostNetwork: Uses the node's network instead of one of the pod's own.
PodSpec.dnsPolicy: Where the pod's name servers come from.
PodSpec.securityContext: Users, groups and kernel settings for all containers.
PodStatus.phase: Pending, Running, Succeeded or Failed.
PodStatus.podIP: The pod's address, once it has one.
PodStatus.containerStatuses: The state, readiness and restarts of each container.
Container: One program of a pod, started from an image.
Container.name: Unique in the pod.
Container.image: The image to run, such as busybox:1.36.
Container.imagePullPolicy: When the image is pulled. The default is Always for the tag latest, and IfNotPresent otherwise.
Container.command: Replaces the image's entry point. No shell is involved; $(VAR) is expanded from env.
Container.args: Replaces the image's arguments.
Container.workingDir: The directory in which the command starts.
Container.env: Environment variables.
Container.envFrom: ConfigMaps and Secrets whose every key becomes a variable.
Container.ports: The ports that the container listens on. Listing one gives it a name; it opens nothing.
Container.resources: The CPU, memory and other resources that the container needs and may use.
Container.volumeMounts: Where the pod's volumes appear in the container.
Container.livenessProbe: The container is restarted when this check fails.
Container.readinessProbe: Services send the pod no traffic while this check fails.
Container.startupProbe: Holds back the other probes until it first succeeds.
Container.lifecycle: Hooks that run after the start and before the stop.
Container.securityContext: The user, capabilities and confinement of this container.
ContainerPort.containerPort: The port on the pod's address.
ContainerPort.hostPort: A port on the node that leads here.
ResourceRequirements.requests: What the scheduler sets aside on the node.
ResourceRequirements.limits: The most that may be used. Beyond it CPU is throttled, and memory use is killed.
EnvVar.value: The text of the variable. $(OTHER) is expanded from earlier variables.
EnvVar.valueFrom: Takes the value from a ConfigMap, a Secret or a field of the pod.
Probe.exec: Runs a command in the container. Exit code 0 is success.
Probe.httpGet: Requests a URL. A code from 200 to 399 is success.
Probe.tcpSocket: Opens a connection to a port.
Probe.initialDelaySeconds: The wait before the first check.
Probe.periodSeconds: The time between checks. The default is 10.
Probe.timeoutSeconds: How long one check may take. The default is 1.
Probe.failureThreshold: How many failures in a row make the probe fail. The default is 3.
Volume.emptyDir: A directory that starts empty and goes with the pod.
Volume.configMap: The keys of a ConfigMap, as files.
Volume.secret: The keys of a Secret, as files.
Volume.hostPath: A file or directory of the node.
Volume.persistentVolumeClaim: Storage that outlives the pod.
VolumeMount.mountPath: Where the volume appears in the container.
VolumeMount.subPath: Mounts only this path within the volume.

Deployment: Keeps a number of identical pods running, and replaces them gradually when their template changes.
DeploymentSpec.replicas: How many pods should run. The default is 1.
DeploymentSpec.selector: Finds the Deployment's pods. It must match the template's labels, and cannot change.
DeploymentSpec.strategy: Whether pods are replaced gradually (RollingUpdate) or all at once (Recreate).
DeploymentSpec.paused: Holds back the rollout of template changes.
DeploymentSpec.progressDeadlineSeconds: How long a rollout may stall before it is reported as failed.
ReplicaSet: Keeps a number of identical pods running. A Deployment usually manages it.
ReplicationController: The older form of a ReplicaSet.
StatefulSet: Runs pods that each keep their name and their storage.
StatefulSetSpec.serviceName: The headless Service under which the pods get their DNS names.
StatefulSetSpec.volumeClaimTemplates: The claims that are made once for each pod.
DaemonSet: Runs one pod on every node that fits.
Job: Runs pods until a number of them have succeeded.
JobSpec.completions: How many pods must succeed.
JobSpec.parallelism: How many pods may run at once.
JobSpec.backoffLimit: How many failures are retried. The default is 6.
JobSpec.ttlSecondsAfterFinished: Deletes the Job this long after it has ended.
CronJob: Creates Jobs on a schedule.
CronJobSpec.schedule: When to run, in cron's five fields.
CronJobSpec.concurrencyPolicy: What happens when the previous Job is still running.
CronJobSpec.jobTemplate: What the Jobs are made from.
HorizontalPodAutoscaler: Sets the replicas of a workload from its metrics.
PodDisruptionBudget: Limits how many matching pods may be evicted at one time.

Service: One stable address in front of a changing set of pods.
ServiceSpec.type: ClusterIP is reached from inside the cluster, NodePort on every node too, and LoadBalancer on an outside address too. ExternalName is only a DNS alias.
ServiceSpec.selector: The labels of the pods that get the traffic.
ServiceSpec.ports: The ports that the Service offers.
ServiceSpec.clusterIP: The Service's address. It is allocated if left out; None gives a headless Service.
ServiceSpec.sessionAffinity: ClientIP keeps each client with one pod.
ServicePort.port: The port on the Service's address.
ServicePort.targetPort: The pods' port, by number or name. The default is the same as port.
ServicePort.nodePort: The port on every node. It is allocated if left out.
Endpoints: The addresses behind a Service, in the older form.
EndpointSlice: A share of the addresses behind a Service.

ConfigMap: Configuration that pods read as files or environment variables.
ConfigMap.data: Text values, by key.
ConfigMap.binaryData: Values that are not text, in base64.
Secret: Like a ConfigMap, for values that few should be able to read.
Secret.data: The values, in base64.
Secret.stringData: Values as plain text, for writing only. They are merged into data.
Secret.type: What the Secret is for, which decides the keys that it must have.
ServiceAccount: An identity for pods.
Namespace: A scope for names, permissions and quotas. Deleting it deletes all that is in it.
Node: A machine that runs pods.
NodeSpec.unschedulable: Keeps new pods off the node.
NodeSpec.taints: Keep away the pods that do not tolerate them.
NodeStatus.allocatable: The resources that pods can request on this node.
Event: A short-lived note about something that happened to an object.
Lease: A claim that its holder must keep renewing.
PersistentVolume: A piece of storage that outlives pods.
PersistentVolumeClaim: A request for storage, which is bound to one PersistentVolume.
StorageClass: A sort of storage, and the provisioner that makes its volumes.
PriorityClass: A named priority for pods.
ResourceQuota: Limits the total that a namespace may use.
ResourceQuotaSpec.hard: The limits, such as requests.cpu, pods or count/deployments.apps.
LimitRange: Defaults and bounds for the resources of each container, pod or claim in a namespace.
