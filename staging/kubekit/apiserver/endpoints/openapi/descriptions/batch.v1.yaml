Job:
  .: Runs pods until a number of them have succeeded.
JobSpec:
  .: What a Job runs, and when it is done or has failed.
  parallelism: How many pods may run at once. The default is 1.
  completions: How many pods must succeed. If only parallelism is set, the Job is done once one has succeeded and all have ended.
  activeDeadlineSeconds: How long the Job may run before its pods are stopped and it fails.
  podFailurePolicy: Treats some failures differently, such as by giving up at once. The pods' restartPolicy must be Never.
  successPolicy: Lets an Indexed Job succeed before all its indexes have.
  backoffLimit: How many failures are retried. The default is 6, or no limit with backoffLimitPerIndex.
  backoffLimitPerIndex: How many failures are retried for each index. The other indexes go on when one gives up.
  maxFailedIndexes: The Job is stopped once more indexes than this have given up.
  selector: Finds the Job's pods. Leave it out, and the server makes a unique one.
  manualSelector: Must be true if you write the selector yourself.
  template: What the pods are made from. Its restartPolicy must be Never or OnFailure.
  ttlSecondsAfterFinished: Deletes the Job, with its pods, this long after it has ended.
  completionMode: Indexed gives each pod a number in JOB_COMPLETION_INDEX, and needs one success for each. The default is NonIndexed.
  suspend: While true, the Job has no running pods, and its deadline is not counted.
  podReplacementPolicy: Failed waits until a pod has really stopped before it is replaced. TerminatingOrFailed does not.
  managedBy: The controller that runs this Job, if it is not the built-in one.
JobStatus:
  .: How far a Job has come.
  conditions: Whether it is Complete, Failed or Suspended, or about to be.
  startTime: When it began, or was last resumed.
  completionTime: When it succeeded. A Job that has failed has none.
  active: How many pods are pending or running.
  succeeded: How many pods have succeeded.
  failed: How many pods have failed.
  terminating: How many pods are being deleted and have not stopped yet.
  completedIndexes: The indexes that have succeeded, such as 1,3-5.
  failedIndexes: The indexes that have given up, written in the same way.
  uncountedTerminatedPods: Pods that have ended and are about to be counted. Noting them first makes each count exactly once.
  ready: How many of the active pods are ready.
JobCondition:
  .: One aspect of a Job's state.
UncountedTerminatedPods:
  .: Pods of a Job that have ended, but are not in its counts yet.
  succeeded: The uids of those that succeeded.
  failed: The uids of those that failed.
PodFailurePolicy:
  .: What the failure of a pod means for its Job.
  rules: The first that matches decides. If none does, the failure counts as usual.
PodFailurePolicyRule:
  .: One sort of failure, and what follows from it. Set one of the two tests.
  action: FailJob and FailIndex give up at once, Ignore retries without counting, and Count is the usual.
  onExitCodes: Matches by how a container exited.
  onPodConditions: Matches if the pod has one of these conditions.
PodFailurePolicyOnExitCodesRequirement:
  .: A test of the exit codes in a failed pod. Containers that exited with 0 are not looked at.
  containerName: Looks only at this container. The default is all.
  operator: In means the codes listed, and NotIn all others.
  values: The exit codes, in rising order.
PodFailurePolicyOnPodConditionsPattern:
  .: A test of a failed pod's conditions.
  type: The condition, such as DisruptionTarget.
  status: The status that it must have. The default is True.
SuccessPolicy:
  .: When an Indexed Job has done enough.
  rules: Once any of these holds, the remaining pods are stopped and the Job succeeds.
SuccessPolicyRule:
  .: One way for a Job to have done enough.
  succeededIndexes: The indexes that must succeed, such as 0,2-4.
  succeededCount: How many must succeed, of those indexes if they are given.

CronJob:
  .: Creates Jobs on a schedule.
CronJobSpec:
  .: When a CronJob runs, and what.
  schedule: When to run, in cron's five fields, which are minute, hour, day, month and weekday.
  timeZone: The zone of the schedule, such as Europe/Paris. The default is the controller manager's.
  startingDeadlineSeconds: A run that is later than this is skipped.
  concurrencyPolicy: What happens when the previous Job is still running. Allow (the default) runs both, Forbid waits, and Replace deletes it.
  suspend: While true, no new Jobs are made. Those that run go on.
  jobTemplate: What the Jobs are made from.
  successfulJobsHistoryLimit: How many Jobs that succeeded are kept. The default is 3.
  failedJobsHistoryLimit: How many Jobs that failed are kept. The default is 1.
CronJobStatus:
  .: What a CronJob has been doing.
  active: Its Jobs that have not ended.
  lastScheduleTime: The time for which it last made a Job.
  lastSuccessfulTime: When one of its Jobs last succeeded.
JobTemplateSpec:
  .: What a Job is made from.
  metadata: The labels and annotations that each Job gets.
  spec: The spec that each Job gets.
