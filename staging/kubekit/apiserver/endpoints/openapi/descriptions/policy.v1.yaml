PodDisruptionBudget:
  .: Limits how many matching pods may be evicted at one time, as by kubectl drain. It does not stop a plain deletion.
PodDisruptionBudgetSpec:
  .: Which pods are protected, and how far. Set only one of the two numbers.
  minAvailable: How many pods, or what percentage, must stay ready.
  selector: The pods. An empty selector means all in the namespace, and a missing one none.
  maxUnavailable: How many pods, or what percentage, may be not ready.
  unhealthyPodEvictionPolicy: AlwaysAllow lets a running pod that is not ready be evicted at any time. IfHealthyBudget, the default, only while the budget is met.
PodDisruptionBudgetStatus:
  .: How much of a budget is left.
  disruptedPods: Pods whose eviction has been granted, with the time, until they are seen to be going.
  disruptionsAllowed: How many pods may be evicted now.
  currentHealthy: How many are ready.
  desiredHealthy: How many must stay ready.
  expectedPods: How many there should be in all.
Eviction:
  .: Asks for a pod to be deleted, if its disruption budget allows. Otherwise the answer is 429.
  metadata: Its name is that of the pod.
  deleteOptions: How the pod is to be deleted.
