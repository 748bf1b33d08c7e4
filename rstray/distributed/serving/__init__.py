"""The HTTP service: one ingress in front of autoscaled model replicas."""
