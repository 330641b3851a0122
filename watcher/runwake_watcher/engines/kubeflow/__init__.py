"""Kubeflow Pipelines, whose runs are Argo Workflows with marks and rules of their own."""
