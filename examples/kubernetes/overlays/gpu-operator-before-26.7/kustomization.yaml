# For NVIDIA's GPU operator before 26.7, which has no label for other people's clients.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [../gpu-operator]
patches:
  - patch: |-
      apiVersion: apps/v1
      kind: DaemonSet
      metadata: {name: gputally}
      spec:
        template:
          spec:
            # The operator changes this label to stop its own validator before it unloads the
            # driver, so this pod stops too. It does not wait for this one, and may have to retry.
            nodeSelector:
              nvidia.com/gpu.deploy.client: null
              nvidia.com/gpu.deploy.operator-validator: "true"
