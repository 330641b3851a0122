engine: pytorch
resource:
  apiVersion: kubeflow.org/v1
  kind: PyTorchJob
  plural: pytorchjobs
# Only the message tells a deadline or the backoff limit from any other failure.
phase: >-
  [status.conditions[?status=='True'].type,
  status.conditions[?type=='Failed' && status=='True'
  && contains(message || '', 'longer than specified deadline')] && 'DeadlineExceeded',
  status.conditions[?type=='Failed' && status=='True'
  && contains(message || '', 'specified backoff limit')] && 'BackoffLimitExceeded'][]
states:
  DeadlineExceeded: {state: failed, reason: deadline}
  BackoffLimitExceeded: {state: failed, reason: retries_exhausted}
  Failed: failed
  Succeeded: succeeded
  Suspended: suspended
  Restarting: running
  Running: running
  Created: pending
message: status.conditions[?type=='Failed' && status=='True'].message
startedAt: status.startTime
finishedAt: status.completionTime
pods:
  task: >-
    metadata.labels.["training.kubeflow.org/replica-type", "training.kubeflow.org/replica-index"]
  mainContainers: [pytorch]
