Scale:
  .: The number of a workload's pods, in one form for every kind. It is what the scale subresource serves.
ScaleSpec:
  .: How many pods there should be.
  replicas: The wanted number.
ScaleStatus:
  .: How many pods there are.
  replicas: The present number.
  selector: The label selector of those pods, as it is written in a query.

HorizontalPodAutoscaler:
  .: Sets the replicas of a workload from its use of CPU. Version 2 shows the same objects, and has more metrics.
HorizontalPodAutoscalerSpec:
  .: What is scaled, and within which bounds.
  scaleTargetRef: The workload. It must have a scale subresource.
  minReplicas: The fewest pods. The default is 1.
  maxReplicas: The most pods.
  targetCPUUtilizationPercentage: The use of CPU to aim for, as a percentage of the pods' requests. Without it, 80 is used.
HorizontalPodAutoscalerStatus:
  .: What an autoscaler last saw and decided.
  lastScaleTime: When it last changed the number.
  currentReplicas: How many pods the workload had.
  desiredReplicas: How many it should have.
  currentCPUUtilizationPercentage: The pods' use of CPU, as a percentage of their requests.
CrossVersionObjectReference:
  .: Points at an object in the same namespace.
  kind: Its kind, such as Deployment.
  name: Its name.
  apiVersion: Its API group and version.

# In version 1, the rest appears only inside annotations.

HorizontalPodAutoscalerCondition:
  .: One aspect of an autoscaler's state.
MetricSpec: &metric
  .: One metric to scale by, with its target.
  type: Which of the other fields is set.
  object: A metric of one other object.
  pods: A metric that each pod has, averaged over them.
  resource: The CPU or memory that the pods use.
  containerResource: The CPU or memory that one container of each pod uses.
  external: A metric from outside the cluster.
MetricStatus:
  <<: *metric
  .: The last reading of one metric.
ResourceMetricSource: &resource_target
  .: A target for the pods' CPU or memory.
  name: Either cpu or memory.
  targetAverageUtilization: The use to aim for, as a percentage of the requests.
  targetAverageValue: &average_target The value to aim for, on average for each pod.
ResourceMetricStatus: &resource_reading
  .: The pods' use of CPU or memory.
  name: Either cpu or memory.
  currentAverageUtilization: The use, as a percentage of the requests.
  currentAverageValue: &average The value that was last read, on average for each pod.
ContainerResourceMetricSource:
  <<: *resource_target
  .: A target for the CPU or memory of one container in each pod.
  container: The container's name.
ContainerResourceMetricStatus:
  <<: *resource_reading
  .: The use of CPU or memory by one container in each pod.
  container: The container's name.
PodsMetricSource:
  .: A target for a metric that each pod has.
  metricName: &name The metric's name.
  targetAverageValue: *average_target
  selector: &series Picks among the metric's series, by their labels.
PodsMetricStatus:
  .: The reading of a metric that each pod has.
  metricName: *name
  currentAverageValue: *average
  selector: *series
ObjectMetricSource:
  .: A target for a metric of one object.
  target: &object The object that the metric is about.
  metricName: *name
  targetValue: &whole_target The value to aim for, as a whole.
  selector: *series
  averageValue: *average_target
ObjectMetricStatus:
  .: The reading of a metric of one object.
  target: *object
  metricName: *name
  currentValue: &whole The value that was last read, as a whole.
  selector: *series
  averageValue: *average
ExternalMetricSource:
  .: A target for a metric from outside the cluster.
  metricName: *name
  metricSelector: *series
  targetValue: *whole_target
  targetAverageValue: *average_target
ExternalMetricStatus:
  .: The reading of a metric from outside the cluster.
  metricName: *name
  metricSelector: *series
  currentValue: *whole
  currentAverageValue: *average
