engine: trainer
resource:
  apiVersion: trainer.kubeflow.org/v1alpha1
  kind: TrainJob
  plural: trainjobs
# No condition says that it runs, so its Jobs' counters do.
phase: >-
  [status.conditions[?status=='True'].type,
  status.jobsStatus[?active > `0` || ready > `0` || succeeded > `0` || failed > `0`] && 'Running'][]
states:
  Failed: failed
  Complete: succeeded
  Suspended: suspended
  Running: running
  Created: pending
message: status.conditions[?type=='Failed' && status=='True'].message
finishedAt: >-
  status.conditions[?(type=='Complete' || type=='Failed') && status=='True'].lastTransitionTime
