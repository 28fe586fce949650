apiVersion: v1
kind: Namespace
metadata:
  name: gputally
  labels:
    # The stricter levels refuse the host's PID namespace and files.
    pod-security.kubernetes.io/enforce: privileged
