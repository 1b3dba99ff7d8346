Deployment:
  .: Keeps a number of identical pods running, and replaces them gradually when their template changes.
DeploymentSpec:
  .: Which pods a Deployment runs, and how it replaces them.
  replicas: &replicas How many pods should run. The default is 1.
  selector: &selector Finds its pods. It must match the template's labels, and cannot change.
  template: What the pods are made from. Any change here starts a rollout.
  strategy: Whether pods are replaced gradually (RollingUpdate) or all at once (Recreate).
  minReadySeconds: &min_ready How long a new pod must stay ready before it counts as available.
  revisionHistoryLimit: &history How many old revisions are kept for a rollback. The default is 10.
  paused: Holds back the rollout of template changes. Scaling still works.
  progressDeadlineSeconds: How long a rollout may stall before it is reported as failed. Nothing is rolled back. The default is 600.
DeploymentStrategy:
  .: How old pods are replaced by new ones.
  type: RollingUpdate, the default, replaces a few at a time. Recreate stops all before it starts any.
  rollingUpdate: &pace The pace of a rolling update.
RollingUpdateDeployment:
  .: *pace
  maxUnavailable: How many of the wanted pods, or what percentage rounded down, may be unavailable. The default is 25%.
  maxSurge: How many pods, or what percentage rounded up, may exist beyond the wanted number. The default is 25%.
DeploymentStatus:
  .: The pods of a Deployment, counted over all its ReplicaSets.
  replicas: How many pods there are, old and new, without those that are being deleted.
  updatedReplicas: How many are made from the present template.
  readyReplicas: &ready How many are ready.
  availableReplicas: &available How many have been ready for minReadySeconds.
  unavailableReplicas: How many more would have to be available.
  terminatingReplicas: &terminating How many are being deleted and have not stopped yet. An alpha feature.
  conditions: Whether enough pods are Available, and whether the rollout is Progressing.
  collisionCount: &collisions Raised when two templates get the same hash, so that the next try gives another name.
DeploymentCondition:
  .: One aspect of a Deployment's state.

ReplicaSet:
  .: Keeps a number of identical pods running. A Deployment usually manages it.
ReplicaSetSpec:
  .: How many pods there should be, and of what sort.
  replicas: *replicas
  minReadySeconds: *min_ready
  selector: *selector
  template: What the pods are made from. Changing it does not touch the pods that exist.
ReplicaSetStatus:
  .: The pods of a ReplicaSet, counted.
  replicas: How many there are, without those that are being deleted.
  fullyLabeledReplicas: How many have all the labels of the template.
  readyReplicas: *ready
  availableReplicas: *available
  terminatingReplicas: *terminating
ReplicaSetCondition:
  .: One aspect of a ReplicaSet's state. ReplicaFailure means that it cannot create or delete a pod.

StatefulSet:
  .: Runs numbered pods that each keep their name and their storage.
StatefulSetSpec:
  .: Which pods a StatefulSet runs, and in what order.
  replicas: *replicas
  selector: *selector
  template: What the pods are made from. They are named NAME-0, NAME-1 and so on.
  volumeClaimTemplates: The claims that are made once for each pod. A pod that is replaced gets the same ones.
  serviceName: The headless Service under which the pods get their DNS names. You create it yourself.
  podManagementPolicy: OrderedReady, the default, starts each pod only when the one before is ready. Parallel does not wait.
  updateStrategy: &update How pods are replaced when the template changes.
  revisionHistoryLimit: *history
  minReadySeconds: *min_ready
  persistentVolumeClaimRetentionPolicy: Whether a pod's claims are deleted when it is no longer wanted. By default they stay.
  ordinals: How the pods are numbered.
StatefulSetOrdinals:
  .: How a StatefulSet's pods are numbered.
  start: The number of the first pod. The default is 0.
StatefulSetPersistentVolumeClaimRetentionPolicy:
  .: What becomes of the claims that were made from templates.
  whenDeleted: Retain (the default) or Delete, when the StatefulSet is deleted.
  whenScaled: Retain (the default) or Delete, for the pods that go when it is scaled down.
StatefulSetUpdateStrategy:
  .: *update
  type: RollingUpdate, the default, goes from the highest number down. OnDelete waits for you to delete each pod.
  rollingUpdate: *pace
RollingUpdateStatefulSetStrategy:
  .: *pace
  partition: Pods with a lower number keep the old template, which allows trying the new one on a few. The default is 0.
  maxUnavailable: How many pods, or what percentage, may be unavailable at one time. The default is 1. An alpha feature.
StatefulSetStatus:
  .: The pods of a StatefulSet, counted.
  replicas: How many there are.
  readyReplicas: *ready
  currentReplicas: How many are of currentRevision.
  updatedReplicas: How many are of updateRevision.
  currentRevision: The ControllerRevision that the pods had before the update under way.
  updateRevision: The ControllerRevision of the present template.
  collisionCount: *collisions
  availableReplicas: *available
StatefulSetCondition:
  .: One aspect of a StatefulSet's state.

DaemonSet:
  .: Runs one pod on every node that fits.
DaemonSetSpec:
  .: Which pod a DaemonSet runs, and how it replaces it.
  selector: *selector
  template: What the pods are made from. Its node selector, affinity and tolerations decide which nodes get one.
  updateStrategy: *update
  minReadySeconds: *min_ready
  revisionHistoryLimit: *history
DaemonSetUpdateStrategy:
  .: *update
  type: RollingUpdate, the default, goes through the nodes by itself. OnDelete waits for you to delete each pod.
  rollingUpdate: *pace
RollingUpdateDaemonSet:
  .: *pace
  maxUnavailable: How many nodes, or what percentage, may be without an available pod. The default is 1.
  maxSurge: On how many nodes, or what percentage, the new pod may start beside the old one. The default is 0.
DaemonSetStatus:
  .: The nodes of a DaemonSet, counted.
  currentNumberScheduled: How many nodes should have the pod, and do.
  numberMisscheduled: How many nodes have the pod, but should not.
  desiredNumberScheduled: How many nodes should have the pod.
  numberReady: On how many of those it is ready.
  updatedNumberScheduled: On how many it is made from the present template.
  numberAvailable: On how many it has been ready for minReadySeconds.
  numberUnavailable: How many nodes that should have the pod have no available one.
  collisionCount: *collisions
DaemonSetCondition:
  .: One aspect of a DaemonSet's state.

ControllerRevision:
  .: One version of a StatefulSet's or a DaemonSet's template, kept for updates and rollbacks.
  data: The template, as a patch that brings it back. It cannot change.
  revision: Its place in the history. The newest has the highest number.
