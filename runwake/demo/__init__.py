"""The demo: real servers and services, with the engines and the kubelet played by scripts."""

from runwake.demo.showing import show_demo

__all__ = ["show_demo"]
