StorageClass:
  .: A sort of storage, and the provisioner that makes its volumes when a claim asks.
  provisioner: The program that makes the volumes, such as a CSI driver.
  parameters: Settings that only the provisioner understands.
  reclaimPolicy: What becomes of such a volume when its claim is deleted. Delete (the default) or Retain.
  mountOptions: The mount options that its volumes get.
  allowVolumeExpansion: Whether a claim may ask for more room later.
  volumeBindingMode: Immediate, the default, binds a claim at once. WaitForFirstConsumer waits until a pod is scheduled, so that the volume is where the pod is.
  allowedTopologies: Where volumes may be made, such as in which zones.
VolumeAttributesClass:
  .: Settings of a volume that can be changed while it exists, such as its speed.
  driverName: The CSI driver that they are for.
  parameters: The settings, which only the driver understands. They cannot change; a claim names another class instead.
CSIDriver:
  .: Tells Kubernetes how to treat a storage driver. Its name is the driver's.
  spec: What the driver needs and can do.
CSIDriverSpec:
  .: What a storage driver needs and can do.
  attachRequired: Whether a volume must be attached to the node before it is mounted. The default is true.
  podInfoOnMount: Whether the driver is told which pod it mounts for.
  volumeLifecycleModes: Persistent (the default) for volumes behind claims, and Ephemeral for those written in a pod.
  storageCapacity: Whether the scheduler looks at the driver's CSIStorageCapacity objects.
  fsGroupPolicy: When a pod's fsGroup is applied to the files. File is always and None is never. The default is only for ReadWriteOnce volumes with an fsType.
  tokenRequests: Tokens of the pod's service account that the driver is given.
  requiresRepublish: Whether the driver is called again and again for a mounted volume, to refresh it.
  seLinuxMount: Whether the driver can mount a volume with an SELinux label for all its files.
  nodeAllocatableUpdatePeriodSeconds: How often the driver is asked anew how many volumes a node can take.
TokenRequest:
  .: A token that a storage driver wants.
  audience: Who is meant to accept it. Empty means the API server.
  expirationSeconds: How long it should last.
CSINode:
  .: The storage drivers on one node. Its name is the node's, and the kubelet writes it.
  spec: The drivers.
CSINodeSpec:
  .: The storage drivers on a node.
  drivers: One entry for each.
CSINodeDriver:
  .: One storage driver on a node.
  name: The driver's name.
  nodeID: What the driver calls this node.
  topologyKeys: The node labels by which the driver tells where storage can be reached.
  allocatable: How many of its volumes the node can take.
VolumeNodeResources:
  .: How many volumes of a driver a node can take.
  count: The number. Without it there is no limit.
CSIStorageCapacity:
  .: How much room a storage class has left in one part of the cluster, for the scheduler to read.
  nodeTopology: The nodes that can reach this storage.
  storageClassName: The StorageClass.
  capacity: The room that is left.
  maximumVolumeSize: The largest single volume that can be made.
VolumeAttachment:
  .: Asks a storage driver to attach a volume to a node. Deleting it asks to detach.
VolumeAttachmentSpec:
  .: Which volume goes to which node.
  attacher: The driver that is to do it.
  source: The volume.
  nodeName: The node.
VolumeAttachmentSource:
  .: The volume to attach. Set one of the two.
  persistentVolumeName: A PersistentVolume.
  inlineVolumeSpec: A volume of an older type that is written in a pod, put in the terms of its CSI driver.
VolumeAttachmentStatus:
  .: How the attaching went, as the driver says.
  attached: Whether the volume is attached.
  attachmentMetadata: What the driver needs to know later, when it mounts the volume.
  attachError: The last failure to attach.
  detachError: The last failure to detach.
VolumeError:
  .: A failure of a storage driver.
  time: When it happened.
  message: What happened.
  errorCode: The gRPC status code.
