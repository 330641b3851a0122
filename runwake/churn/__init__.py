"""What workflow objects cost etcd, measured with nothing but a kubeconfig."""
