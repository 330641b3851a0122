engine: tekton
resource:
  apiVersion: tekton.dev/v1
  kind: TaskRun
  plural: taskruns
phase: status.conditions[?type=='Succeeded'].[reason, status][]
# Tekton has many more reasons. For those, the condition's status decides.
states:
  TaskRunCancelled: {state: terminated, reason: cancelled}
  TaskRunTimeout: {state: failed, reason: deadline}
  TaskRunValidationFailed: {state: failed, reason: validation_failed}
  TaskRunResolutionFailed: {state: failed, reason: not_found}
  TaskRunImagePullFailed: {state: failed, reason: image_pull}
  PodCreationFailed: {state: failed, reason: creation_refused}
  Succeeded: succeeded
  Failed: failed
  True: succeeded
  False: failed
  Pending: pending
  Started: pending
  ResolvingTaskRef: pending
  ResolvingStepActionRef: pending
  TaskRunPending: {state: pending, queued: true}
  PullImageFailed: {state: pending, reason: image_pull}
  ExceededResourceQuota: {state: pending, reason: quota_exceeded}
  ExceededNodeResources: pending
  Running: running
  Unknown: running
message: status.conditions[?type=='Succeeded'].message
startedAt: status.startTime
finishedAt: status.completionTime
stopRequested: spec.status == 'TaskRunCancelled'
pipeline: spec.taskRef.name || metadata.labels."tekton.dev/pipelineTask"
tolerated: status.conditions[?reason=='FailureIgnored'].reason
cleanup: metadata.labels."tekton.dev/memberOf" == 'finally'
pods:
  task: metadata.labels."tekton.dev/pipelineTask" || metadata.labels."tekton.dev/task"
  otherwise: one_task
  mainContainers: [step-*]
