"""Kubernetes objects as their controllers shape them, built without a server or a clock.

No function changes its argument: each returns a new object that shares the unchanged parts.
"""
