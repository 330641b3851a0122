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
  Succeeded: succeeded
  Failed: failed
  True: succeeded
  False: failed
  Pending: pending
  Started: pending
  ResolvingTaskRef: pending
  ExceededResourceQuota: pending
  ExceededNodeResources: pending
  Running: running
  Unknown: running
message: status.conditions[?type=='Succeeded'].message
startedAt: status.startTime
finishedAt: status.completionTime
stopRequested: spec.status == 'TaskRunCancelled'
pods:
  task: metadata.labels."tekton.dev/pipelineTask" || metadata.labels."tekton.dev/task"
  otherwise: one_task
  mainContainers: [step-*]
