HorizontalPodAutoscaler:
  .: Sets the replicas of a workload from its metrics.
HorizontalPodAutoscalerSpec:
  .: What is scaled, by what, and within which bounds.
  scaleTargetRef: The workload. It must have a scale subresource.
  minReplicas: The fewest pods. The default is 1.
  maxReplicas: The most pods.
  metrics: Each proposes the present number times its value over its target, and the highest wins. The default is 80% of the requested CPU.
  behavior: How fast the number may change.
CrossVersionObjectReference:
  .: Points at an object in the same namespace.
  kind: Its kind, such as Deployment.
  name: Its name.
  apiVersion: Its API group and version.
MetricSpec: &metric
  .: One metric to scale by, with its target.
  type: Which of the other fields is set. One of Resource, ContainerResource, Pods, Object and External.
  object: A metric of one other object, such as the requests to an Ingress.
  pods: A metric that each pod has, averaged over them.
  resource: The CPU or memory that the pods use.
  containerResource: The CPU or memory that one container of each pod uses.
  external: A metric from outside the cluster, such as the length of a queue.
MetricStatus:
  <<: *metric
  .: The last reading of one metric.
ResourceMetricSource:
  .: A target for the pods' CPU or memory.
  name: &resource Either cpu or memory.
  target: &target The value to aim for.
ResourceMetricStatus:
  .: The pods' use of CPU or memory.
  name: *resource
  current: &current The value that was last read.
ContainerResourceMetricSource:
  .: A target for the CPU or memory of one container in each pod.
  name: *resource
  target: *target
  container: &container The container's name.
ContainerResourceMetricStatus:
  .: The use of CPU or memory by one container in each pod.
  name: *resource
  current: *current
  container: *container
PodsMetricSource:
  .: A target for a metric that each pod has.
  metric: &which Which metric.
  target: *target
PodsMetricStatus:
  .: The reading of a metric that each pod has.
  metric: *which
  current: *current
ObjectMetricSource:
  .: A target for a metric of one object.
  describedObject: &object The object that the metric is about.
  target: *target
  metric: *which
ObjectMetricStatus:
  .: The reading of a metric of one object.
  metric: *which
  current: *current
  describedObject: *object
ExternalMetricSource:
  .: A target for a metric from outside the cluster.
  metric: *which
  target: *target
ExternalMetricStatus:
  .: The reading of a metric from outside the cluster.
  metric: *which
  current: *current
MetricIdentifier:
  .: Names a metric.
  name: The metric's name.
  selector: Picks among its series, by their labels.
MetricValueStatus: &value
  .: The value of a metric.
  value: The value as a whole.
  averageValue: The value for each pod, on average.
  averageUtilization: The pods' use as a percentage of their requests.
MetricTarget:
  <<: *value
  .: The value that a metric should have.
  type: Which of the other fields is set. Utilization, Value or AverageValue.
HorizontalPodAutoscalerBehavior:
  .: How fast the number of pods may change.
  scaleUp: By default it may double, or grow by four if that is more, every 15 seconds.
  scaleDown: By default it falls to the highest proposal of the last five minutes.
HPAScalingRules:
  .: The limits on scaling in one direction.
  stabilizationWindowSeconds: The most cautious proposal of this long a time is taken. The default is 0 up and 300 down.
  selectPolicy: Max, the default, takes the policy that allows the most change, and Min the least. Disabled allows none.
  policies: Limits on the change within a period.
  tolerance: How far a metric may be from its target before anything is done, such as 0.05. An alpha feature.
HPAScalingPolicy:
  .: One limit on the pace of scaling.
  type: Whether the value counts Pods, or is a Percent of them.
  value: The most change within one period.
  periodSeconds: The length of that period, up to 1800.
HorizontalPodAutoscalerStatus:
  .: What an autoscaler last saw and decided.
  lastScaleTime: When it last changed the number.
  currentReplicas: How many pods the workload had.
  desiredReplicas: How many it should have.
  currentMetrics: The last reading of each metric.
  conditions: Whether it can scale, whether it can read its metrics, and whether a bound is holding it back.
HorizontalPodAutoscalerCondition:
  .: One aspect of an autoscaler's state.
