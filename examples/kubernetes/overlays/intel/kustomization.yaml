# For Intel's GPUs, which are read from /proc and /sys alone. It runs on every Linux node: add a
# nodeSelector if yours have a label.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [../../base]
patches:
  - target: {kind: DaemonSet}
    patch: |-
      - op: replace
        path: /spec/template/spec/tolerations
        value:
          - {key: gpu.intel.com/i915, operator: Exists, effect: NoSchedule}
          - {key: gpu.intel.com/xe, operator: Exists, effect: NoSchedule}
