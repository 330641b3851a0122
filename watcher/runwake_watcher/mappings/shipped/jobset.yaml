engine: jobset
resource:
  apiVersion: jobset.x-k8s.io/v1alpha2
  kind: JobSet
  plural: jobsets
# No condition says that it runs, so its Jobs' counters do.
phase: >-
  [status.terminalState, status.conditions[?status=='True'].type,
  status.replicatedJobsStatus[?active > `0` || ready > `0` || succeeded > `0` || failed > `0`]
  && 'Running'][]
states:
  Failed: failed
  Completed: succeeded
  Suspended: suspended
  RestartingJobSet: running
  Running: running
  StartupPolicyCompleted: running
  StartupPolicyInProgress: pending
message: status.conditions[?type=='Failed' && status=='True'].message
finishedAt: >-
  status.conditions[?(type=='Completed' || type=='Failed') && status=='True'].lastTransitionTime
