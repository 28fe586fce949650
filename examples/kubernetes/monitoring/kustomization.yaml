# For the Prometheus Operator, which ignores the pod's prometheus.io annotations. Apply this beside
# an overlay. If your Prometheus selects these objects by a label, add it here.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
# With the overlay gpu-operator-nri, this is the operator's namespace.
namespace: gputally
resources:
  - podmonitor.yaml
  - rules.yaml
