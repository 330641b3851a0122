engine: ray
resource:
  apiVersion: ray.io/v1
  kind: RayJob
  plural: rayjobs
# Complete says only that the job is over; jobStatus says how it went.
phase: >-
  status.jobDeploymentStatus == 'Complete'
  && contains(['FAILED', 'STOPPED'], status.jobStatus) && status.jobStatus
  || status.jobDeploymentStatus == 'Failed' && [status.reason, 'Failed']
  || status.jobDeploymentStatus
states:
  Complete: succeeded
  DeadlineExceeded: {state: failed, reason: deadline}
  PreRunningDeadlineExceeded: {state: failed, reason: deadline}
  Failed: failed
  ValidationFailed: {state: failed, reason: validation_failed}
  Stopped: terminated
  Suspended: suspended
  Suspending: running
  Retrying: running
  Running: running
  Initializing: pending
  Waiting: {state: pending, queued: true}
message: status.message
startedAt: status.startTime
finishedAt: status.endTime
# A cluster's pods serve the job and are deleted after it, so they are no tasks.
pods:
  through:
    - {apiVersion: ray.io/v1, kind: RayCluster, plural: rayclusters}
  otherwise: unclaimed
  mainContainers: [ray-*]
