# Made by: python -m runwake.guard.manifests
volcano-repeats:
  rules:
  - apiGroups: ['']
    resources: [pods]
    verbs: [get, list, watch, patch]
  - apiGroups: ['']
    resources: [pods/status]
    verbs: [patch]
  - apiGroups: [batch.volcano.sh]
    resources: [jobs]
    verbs: [get]
  noteRules:
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [get, list, create, patch, delete]
  MutatingWebhookConfiguration:
  - name: create.volcano-repeats.guard.runwake.io
    admissionReviewVersions: [v1]
    failurePolicy: Ignore
    sideEffects: NoneOnDryRun
    timeoutSeconds: 5
    rules:
    - apiGroups: ['']
      resources: [pods]
      apiVersions: [v1]
      operations: [CREATE]
    objectSelector:
      matchExpressions:
      - {key: volcano.sh/job-name, operator: Exists}
    matchConditions:
    - {name: is-real, expression: '!request.dryRun'}
  ValidatingWebhookConfiguration:
  - name: delete.volcano-repeats.guard.runwake.io
    admissionReviewVersions: [v1]
    failurePolicy: Ignore
    sideEffects: NoneOnDryRun
    timeoutSeconds: 5
    rules:
    - apiGroups: ['']
      resources: [pods]
      apiVersions: [v1]
      operations: [DELETE]
    objectSelector:
      matchExpressions:
      - {key: volcano.sh/job-name, operator: Exists}
    matchConditions:
    - {name: is-real, expression: '!request.dryRun'}
    - {name: applies, expression: '!has(oldObject.metadata.deletionTimestamp) && (oldObject.status.phase
        == ''Succeeded'' || ''runwake.io/stand-in'' in oldObject.metadata.labels)'}
  - name: evict.volcano-repeats.guard.runwake.io
    admissionReviewVersions: [v1]
    failurePolicy: Ignore
    sideEffects: NoneOnDryRun
    timeoutSeconds: 5
    rules:
    - apiGroups: ['']
      resources: [pods/eviction]
      apiVersions: [v1]
      operations: [CREATE]
    matchConditions:
    - {name: is-real, expression: '!request.dryRun'}
    - {name: applies, expression: 'request.name.matches(''-[0-9]+$'')'}
kubeflow-cache:
  rules:
  - apiGroups: [argoproj.io]
    resources: [workflows]
    verbs: [get, patch]
  - apiGroups: ['']
    resources: [persistentvolumeclaims]
    verbs: [get]
  - apiGroups: ['']
    resources: [pods]
    verbs: [create]
  noteRules:
  - apiGroups: [coordination.k8s.io]
    resources: [leases]
    verbs: [get, list, create, patch, delete]
  MutatingWebhookConfiguration:
  - name: v1.kubeflow-cache.guard.runwake.io
    admissionReviewVersions: [v1]
    failurePolicy: Ignore
    sideEffects: NoneOnDryRun
    timeoutSeconds: 5
    rules:
    - apiGroups: ['']
      resources: [pods]
      apiVersions: [v1]
      operations: [CREATE]
    objectSelector:
      matchLabels: {pipelines.kubeflow.org/cache_enabled: 'true'}
    matchConditions:
    - {name: is-real, expression: '!request.dryRun'}
  - name: v2.kubeflow-cache.guard.runwake.io
    admissionReviewVersions: [v1]
    failurePolicy: Ignore
    sideEffects: NoneOnDryRun
    timeoutSeconds: 5
    rules:
    - apiGroups: ['']
      resources: [pods]
      apiVersions: [v1]
      operations: [CREATE]
    objectSelector:
      matchLabels: {pipelines.kubeflow.org/v2_component: 'true'}
    matchConditions:
    - {name: is-real, expression: '!request.dryRun'}
    - {name: applies, expression: 'object.spec.containers.exists(c, has(c.args) && ''CONTAINER'' in c.args)'}
  ValidatingWebhookConfiguration: []
schedule-heartbeats:
  rules: []
  noteRules: []
  MutatingWebhookConfiguration:
  - name: update.schedule-heartbeats.guard.runwake.io
    admissionReviewVersions: [v1]
    failurePolicy: Ignore
    sideEffects: NoneOnDryRun
    timeoutSeconds: 5
    rules:
    - apiGroups: [kubeflow.org]
      resources: [scheduledworkflows]
      apiVersions: [v1beta1]
      operations: [UPDATE]
    - apiGroups: [kubeflow.org]
      resources: [scheduledworkflows/status]
      apiVersions: [v1beta1]
      operations: [UPDATE]
    matchConditions:
    - {name: is-real, expression: '!request.dryRun'}
    - {name: applies, expression: object.spec == oldObject.spec}
  ValidatingWebhookConfiguration: []
deletions:
  rules:
  - apiGroups: ['']
    resources: [pods]
    verbs: [get]
  - apiGroups: [argoproj.io]
    resources: [workflows]
    verbs: [get]
  - apiGroups: [flyte.lyft.com]
    resources: [flyteworkflows]
    verbs: [get]
  - apiGroups: [batch]
    resources: [jobs]
    verbs: [get]
  - apiGroups: [batch.volcano.sh]
    resources: [jobs]
    verbs: [get]
  - apiGroups: [jobset.x-k8s.io]
    resources: [jobsets]
    verbs: [get]
  - apiGroups: [kubeflow.org]
    resources: [pytorchjobs]
    verbs: [get]
  - apiGroups: [ray.io]
    resources: [rayjobs]
    verbs: [get]
  - apiGroups: [sparkoperator.k8s.io]
    resources: [sparkapplications]
    verbs: [get]
  - apiGroups: [tekton.dev]
    resources: [pipelineruns]
    verbs: [get]
  - apiGroups: [tekton.dev]
    resources: [taskruns]
    verbs: [get]
  - apiGroups: [trainer.kubeflow.org]
    resources: [trainjobs]
    verbs: [get]
  - apiGroups: [argoproj.io]
    resources: [cronworkflows]
    verbs: [get]
  - apiGroups: [batch]
    resources: [cronjobs]
    verbs: [get]
  - apiGroups: [kubeflow.org]
    resources: [scheduledworkflows]
    verbs: [get]
  - apiGroups: ['']
    resources: [namespaces]
    verbs: [get]
  noteRules: []
  MutatingWebhookConfiguration: []
  ValidatingWebhookConfiguration:
  - name: runs.deletions.guard.runwake.io
    admissionReviewVersions: [v1]
    failurePolicy: Ignore
    sideEffects: NoneOnDryRun
    timeoutSeconds: 5
    rules:
    - apiGroups: [argoproj.io]
      resources: [workflows]
      apiVersions: [v1alpha1]
      operations: [DELETE]
    - apiGroups: [flyte.lyft.com]
      resources: [flyteworkflows]
      apiVersions: [v1alpha1]
      operations: [DELETE]
    - apiGroups: [batch]
      resources: [jobs]
      apiVersions: [v1]
      operations: [DELETE]
    - apiGroups: [batch.volcano.sh]
      resources: [jobs]
      apiVersions: [v1alpha1]
      operations: [DELETE]
    - apiGroups: [jobset.x-k8s.io]
      resources: [jobsets]
      apiVersions: [v1alpha2]
      operations: [DELETE]
    - apiGroups: [kubeflow.org]
      resources: [pytorchjobs]
      apiVersions: [v1]
      operations: [DELETE]
    - apiGroups: [ray.io]
      resources: [rayjobs]
      apiVersions: [v1]
      operations: [DELETE]
    - apiGroups: [sparkoperator.k8s.io]
      resources: [sparkapplications]
      apiVersions: [v1beta2]
      operations: [DELETE]
    - apiGroups: [tekton.dev]
      resources: [pipelineruns]
      apiVersions: [v1]
      operations: [DELETE]
    - apiGroups: [tekton.dev]
      resources: [taskruns]
      apiVersions: [v1]
      operations: [DELETE]
    - apiGroups: [trainer.kubeflow.org]
      resources: [trainjobs]
      apiVersions: [v1alpha1]
      operations: [DELETE]
    - apiGroups: [argoproj.io]
      resources: [cronworkflows]
      apiVersions: [v1alpha1]
      operations: [DELETE]
    - apiGroups: [batch]
      resources: [cronjobs]
      apiVersions: [v1]
      operations: [DELETE]
    - apiGroups: [kubeflow.org]
      resources: [scheduledworkflows]
      apiVersions: [v1beta1]
      operations: [DELETE]
    - apiGroups: ['']
      resources: [namespaces]
      apiVersions: [v1]
      operations: [DELETE]
    matchConditions:
    - {name: is-real, expression: '!request.dryRun'}
    - {name: applies, expression: '!has(oldObject.metadata.deletionTimestamp)'}
  - name: pods.deletions.guard.runwake.io
    admissionReviewVersions: [v1]
    failurePolicy: Ignore
    sideEffects: NoneOnDryRun
    timeoutSeconds: 5
    rules:
    - apiGroups: ['']
      resources: [pods]
      apiVersions: [v1]
      operations: [DELETE]
    matchConditions:
    - {name: is-real, expression: '!request.dryRun'}
    - {name: applies, expression: '!has(oldObject.metadata.deletionTimestamp) && !(request.userInfo.username
        in ["system:serviceaccount:kube-system:generic-garbage-collector", "system:serviceaccount:kube-system:namespace-controller"])
        && has(oldObject.metadata.ownerReferences) && oldObject.metadata.ownerReferences.exists(each,
        each.kind in ["FlyteWorkflow", "Job", "JobSet", "PipelineRun", "PyTorchJob", "RayJob", "SparkApplication",
        "TaskRun", "TrainJob", "Workflow"])'}
  - name: evictions.deletions.guard.runwake.io
    admissionReviewVersions: [v1]
    failurePolicy: Ignore
    sideEffects: NoneOnDryRun
    timeoutSeconds: 5
    rules:
    - apiGroups: ['']
      resources: [pods/eviction]
      apiVersions: [v1]
      operations: [CREATE]
    matchConditions:
    - {name: is-real, expression: '!request.dryRun'}
