engine: pytorch
resource:
  apiVersion: kubeflow.org/v1
  kind: PyTorchJob
  plural: pytorchjobs
phase: status.conditions[?status=='True'].type
states:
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
