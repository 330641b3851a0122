engine: spark
resource:
  apiVersion: sparkoperator.k8s.io/v1beta2
  kind: SparkApplication
  plural: sparkapplications
phase: status.applicationState.state
states:
  COMPLETED: succeeded
  FAILED: failed
  SUSPENDED: suspended
  RUNNING: running
  SUCCEEDING: running
  FAILING: running
  SUSPENDING: running
  UNKNOWN: running
  SUBMITTED: pending
  SUBMISSION_FAILED: {state: pending, reason: submission_failed}
  PENDING_RERUN: pending
  INVALIDATING: pending
  RESUMING: pending
message: status.applicationState.errorMessage
startedAt: status.lastSubmissionAttemptTime
finishedAt: status.terminationTime
# The driver's pod owns the executors, which come and go as it pleases, and so are no tasks.
pods:
  through:
    - {apiVersion: v1, kind: Pod, plural: pods}
  task: metadata.labels."spark-role" != 'executor' && 'driver' || ''
  otherwise: unclaimed
  mainContainers: [spark-kubernetes-*, executor]
