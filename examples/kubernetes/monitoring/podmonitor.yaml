apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  name: gputally
spec:
  selector:
    matchLabels:
      app.kubernetes.io/name: gputally
  podMetricsEndpoints:
    - port: metrics
      interval: 15s
      # `namespace`, `pod` and `container` are the GPU holder's, and must not be replaced.
      honorLabels: true
      # A holder that is no pod has none of the three, and would get those of gputally's own pod.
      relabelings:
        - {action: labeldrop, regex: namespace|pod|container}
