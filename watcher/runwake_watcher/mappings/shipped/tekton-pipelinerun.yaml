engine: tekton
resource:
  apiVersion: tekton.dev/v1
  kind: PipelineRun
  plural: pipelineruns
phase: status.conditions[?type=='Succeeded'].[reason, status][]
# Tekton has many more reasons. For those, the condition's status decides.
states:
  Cancelled: {state: terminated, reason: cancelled}
  PipelineRunCancelled: {state: terminated, reason: cancelled}
  PipelineRunTimeout: {state: failed, reason: deadline}
  PipelineValidationFailed: {state: failed, reason: validation_failed}
  CouldntGetPipeline: {state: failed, reason: not_found}
  CouldntGetTask: {state: failed, reason: not_found}
  Succeeded: succeeded
  Completed: succeeded
  Failed: failed
  True: succeeded
  False: failed
  PipelineRunPending: {state: pending, queued: true}
  ResolvingPipelineRef: pending
  Started: running
  Running: running
  Unknown: running
message: status.conditions[?type=='Succeeded'].message
startedAt: status.startTime
finishedAt: status.completionTime
stopRequested: contains(['Cancelled', 'CancelledRunFinally', 'StoppedRunFinally'], spec.status)
# Tekton labels a run of an embedded pipeline with the run's own name.
pipeline: >-
  spec.pipelineRef.name || metadata.labels."pipelinesascode.tekton.dev/original-prname"
  || spec.pipelineRef && metadata.labels."tekton.dev/pipeline" || ''
skippedTasks: status.skippedTasks[].name
pods:
  otherwise: unclaimed
