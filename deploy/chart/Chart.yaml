apiVersion: v2
name: runwake
description: A true, replayable record of workflow runs on Kubernetes
type: application
version: 0.1.0
appVersion: "0.1.0"
kubeVersion: ">=1.27.0-0"
