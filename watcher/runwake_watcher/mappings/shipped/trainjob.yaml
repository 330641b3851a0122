engine: trainer
resource:
  apiVersion: trainer.kubeflow.org/v1alpha1
  kind: TrainJob
  plural: trainjobs
# No condition says that it runs, so its Jobs' counters do. Trainer 2.0 fills in no counters, so
# one that has none and is not suspended counts as running.
phase: >-
  [status.conditions[?status=='True'].type,
  status.conditions[?type=='Failed' && status=='True'].reason,
  (status.jobsStatus[?active > `0` || ready > `0` || succeeded > `0` || failed > `0`]
  || !(status.jobsStatus || spec.suspend)) && 'Running' || ''][]
states:
  DeadlineExceeded: {state: failed, reason: deadline}
  Failed: failed
  Complete: succeeded
  Suspended: suspended
  Running: running
  Created: pending
message: status.conditions[?type=='Failed' && status=='True'].message
finishedAt: >-
  status.conditions[?(type=='Complete' || type=='Failed') && status=='True'].lastTransitionTime
