engine: ray
resource:
  apiVersion: ray.io/v1
  kind: RayJob
  plural: rayjobs
# Complete says only that the job is over; jobStatus says how it went.
phase: >-
  status.jobDeploymentStatus == 'Complete'
  && contains(['FAILED', 'STOPPED'], status.jobStatus) && status.jobStatus
  || status.jobDeploymentStatus
states:
  Complete: succeeded
  Failed: failed
  Stopped: terminated
  Suspended: suspended
  Suspending: running
  Retrying: running
  Running: running
  Initializing: pending
  Waiting: pending
  ValidationFailed: {state: pending, reason: validation_failed}
message: status.message
startedAt: status.startTime
finishedAt: status.endTime
