"""Closes Kubeflow's runs whose Workflow is gone. It acts only on proof."""
