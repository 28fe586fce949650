# For NVIDIA's GPU operator, from 26.7.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [../../base]
patches:
  - patch: |-
      apiVersion: apps/v1
      kind: DaemonSet
      metadata: {name: gputally}
      spec:
        template:
          spec:
            runtimeClassName: nvidia
            # The operator changes this label to stop the pod before it unloads the driver.
            nodeSelector:
              nvidia.com/gpu.deploy.client: "true"
            containers:
              - name: telegraf
                # NVIDIA's runtime then adds NVML and the device nodes, and reserves no GPU.
                env:
                  - {name: NVIDIA_VISIBLE_DEVICES, value: all}
                  - {name: NVIDIA_DRIVER_CAPABILITIES, value: utility}
