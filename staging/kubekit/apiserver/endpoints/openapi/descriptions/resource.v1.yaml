# Dynamic resource allocation: drivers publish devices in slices, and pods ask for them with claims.

DeviceClass:
  .: A sort of device that claims can ask for, such as a GPU.
DeviceClassSpec:
  .: Which devices are in a class, and how they are set up.
  selectors: &selectors Tests that a device must all pass.
  config: Settings for the driver of each device that is claimed through this class.
  extendedResourceName: Lets pods ask for these devices among their requests, under this name. An alpha feature.
DeviceClassConfiguration:
  .: Settings that a class gives its devices.
DeviceConfiguration:
  .: Settings for a device.
  opaque: Settings that only a driver understands.
OpaqueDeviceConfiguration:
  .: Settings that only a driver understands.
  driver: The driver that they are for.
  parameters: The settings, in any form.
DeviceSelector:
  .: One test of a device.
  cel: The test, in CEL.
CELDeviceSelector:
  .: A test of a device, in CEL.
  expression: It must give true. It sees device.driver, device.attributes and device.capacity.

ResourceClaim:
  .: A request for devices. The scheduler allocates them when a pod needs the claim.
ResourceClaimSpec:
  .: What a claim asks for. It cannot change.
  devices: The devices.
ResourceClaimTemplate:
  .: Makes a claim for each pod that names it.
  spec: What the claims are made from.
ResourceClaimTemplateSpec:
  .: What a claim is made from.
  metadata: The labels and annotations that each claim gets.
  spec: The spec that each claim gets.
DeviceClaim:
  .: The devices that a claim asks for.
  requests: Each of these must be met.
  constraints: What the chosen devices must have in common.
  config: Settings for their drivers. They play no part in the choice.
DeviceRequest:
  .: One need of a claim. Set either exactly or firstAvailable.
  name: What containers and constraints call it.
  exactly: The devices that are needed.
  firstAvailable: Alternatives, of which the first that can be met is taken.
DeviceSubRequest:
  .: One alternative of a request.
  name: Others refer to it as REQUEST/NAME.
  deviceClassName: &class The DeviceClass that the devices must be in.
  selectors: *selectors
  allocationMode: &mode ExactCount, the default, takes as many as count says. All takes every matching device.
  count: &count How many devices. The default is 1.
  tolerations: &tolerations The device taints that are accepted. An alpha feature.
  capacity: &needed How much of each device is needed. An alpha feature.
ExactDeviceRequest:
  .: A need for some devices of one class.
  deviceClassName: *class
  selectors: *selectors
  allocationMode: *mode
  count: *count
  adminAccess: Asks for the devices even if they are in use, to watch or manage them. The namespace must have a label that allows it.
  tolerations: *tolerations
  capacity: *needed
CapacityRequirements:
  .: How much of a device is needed.
  requests: The amounts, by the names of the device's capacities.
DeviceConstraint:
  .: A condition on the chosen devices, taken together.
  requests: &for_requests The requests that it applies to. The default is all.
  matchAttribute: An attribute in which they must all have the same value.
  distinctAttribute: An attribute in which no two may have the same value. An alpha feature.
DeviceClaimConfiguration:
  .: Settings that a claim gives its devices.
  requests: *for_requests
DeviceToleration:
  .: Lets a claim have a device despite a taint.
  key: The taint's key. Empty, with the operator Exists, means every taint.
  operator: Equal, the default, needs the same value. Exists takes any.
  value: The taint's value, for the operator Equal.
  effect: The taint's effect. Empty means every effect.
  tolerationSeconds: For NoExecute, how long pods may keep the device once the taint is there. The default is for ever.

ResourceClaimStatus:
  .: What a claim has got, and who uses it.
  allocation: The devices that were chosen.
  reservedFor: The pods that may use it. It keeps its devices while there are any.
  devices: What the drivers report about each device.
ResourceClaimConsumerReference:
  .: Points at a user of a claim, in the same namespace.
  apiGroup: Its API group. Empty for the core group.
  resource: Its resource, such as pods.
  name: Its name.
  uid: Its uid.
AllocationResult:
  .: What was chosen for a claim.
  devices: The devices and their settings.
  nodeSelector: The nodes from which they can be used. Without it, all.
  allocationTimestamp: When they were chosen. An alpha feature.
DeviceAllocationResult:
  .: The devices of a claim, and their settings.
  results: One entry for each device.
  config: The settings from the classes and from the claim.
DeviceAllocationConfiguration:
  .: Settings for allocated devices.
  source: FromClass or FromClaim.
  requests: *for_requests
DeviceRequestAllocationResult:
  .: One device that was chosen.
  request: The request that it meets.
  driver: &driver The device's driver.
  pool: &pool The pool that the device is in.
  device: &device The device's name in that pool.
  adminAccess: Whether it was given only for watching or managing.
  tolerations: The request's tolerations, as they were then.
  bindingConditions: The device's bindingConditions, as they were then.
  bindingFailureConditions: The device's bindingFailureConditions, as they were then.
  shareID: &share Tells this share of the device from others, if it can be shared.
  consumedCapacity: How much of the device this share takes.
AllocatedDeviceStatus:
  .: What a driver reports about one allocated device.
  driver: *driver
  pool: *pool
  device: *device
  shareID: *share
  conditions: Ready is True once the device has been set up.
  data: Anything else that the driver has to say.
  networkData: The details of a network device.
NetworkDeviceData:
  .: The details of a network device in a pod.
  interfaceName: The interface's name.
  ips: Its addresses with their prefix lengths, such as 192.0.2.5/24.
  hardwareAddress: Its MAC address.

ResourceSlice:
  .: Some of the devices that a driver has to offer. The driver writes it.
  spec: The devices, and where they can be used.
ResourceSliceSpec:
  .: Devices of one pool. One field alone must say which nodes can reach them.
  driver: The driver's name.
  pool: The pool that this slice is a part of.
  nodeName: The one node that has the devices.
  nodeSelector: The nodes that can reach the devices.
  allNodes: Every node can reach the devices.
  devices: The devices, up to 128.
  perDeviceNodeSelection: Each device says for itself which nodes can reach it. An alpha feature.
  sharedCounters: Amounts that several devices draw on, such as the memory of a GPU that can be split. An alpha feature.
ResourcePool:
  .: A set of devices, which may be spread over several slices.
  name: Unique for the driver. It is often the node's name.
  generation: Rises with each change. Only the slices with the highest one count.
  resourceSliceCount: How many slices this generation has, so that a reader knows when it has seen all.
Device:
  .: One device that can be claimed.
  name: Unique in its pool.
  attributes: Facts about it that selectors can test, such as its model.
  capacity: Amounts that it has, such as memory.
  consumesCounters: What it takes from the shared counters when it is allocated.
  nodeName: The one node that has it, with perDeviceNodeSelection.
  nodeSelector: The nodes that can reach it, with perDeviceNodeSelection.
  allNodes: Every node can reach it, with perDeviceNodeSelection.
  taints: Keep away the claims that do not tolerate them. An alpha feature.
  bindsToNode: Ties an allocation to the node that was chosen along with it. An alpha feature.
  bindingConditions: Conditions of the device that must all be True before a pod is bound. An alpha feature.
  bindingFailureConditions: Conditions of the device of which any, when True, makes the scheduler start over. An alpha feature.
  allowMultipleAllocations: Lets several requests share it, each taking a part of its capacity. An alpha feature.
DeviceAttribute:
  .: One fact about a device. Set exactly one.
  int: A whole number.
  bool: True or false.
  string: A text of up to 64 characters.
  version: A semantic version, such as 1.2.3.
DeviceCapacity:
  .: An amount that a device has.
  value: How much it has in all.
  requestPolicy: In what portions it can be shared.
CapacityRequestPolicy:
  .: In what portions a capacity can be shared. A request is rounded up to the next one.
  default: What a request takes if it names no amount.
  validValues: The portions, in rising order.
  validRange: The portions, as a range.
CapacityRequestPolicyRange:
  .: A range of portions.
  min: The smallest.
  max: The largest.
  step: The distance between two, counted from the smallest.
DeviceTaint:
  .: A mark on a device that keeps away the claims that do not tolerate it.
  key: What the taint is called.
  value: An optional value, which a toleration can ask for.
  effect: NoSchedule keeps the device from new claims. NoExecute also evicts the pods that use it.
  timeAdded: When it was put on.
CounterSet:
  .: Amounts that several devices draw on.
  name: What the devices call the set.
  counters: The amounts, by name.
Counter:
  .: One shared amount.
  value: How much.
DeviceCounterConsumption:
  .: What a device takes from one set of counters.
  counterSet: The set's name.
  counters: The amounts that it takes.
