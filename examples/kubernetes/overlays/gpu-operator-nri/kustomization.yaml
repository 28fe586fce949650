# For NVIDIA's GPU operator from 26.7 with its NRI plugin, which has no runtime class. The plugin
# serves only pods in the operator's own namespace, so name that here.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: gpu-operator
resources: [../gpu-operator]
patches:
  # The namespace is the operator's, and must not be deleted with these objects.
  - patch: |-
      apiVersion: v1
      kind: Namespace
      metadata: {name: gputally}
      $patch: delete
  - patch: |-
      apiVersion: apps/v1
      kind: DaemonSet
      metadata: {name: gputally}
      spec:
        template:
          metadata:
            annotations:
              nvidia.cdi.k8s.io/container.telegraf: management.nvidia.com/gpu=all
          spec:
            runtimeClassName: null
