# For AMD's GPUs. It runs on every Linux node: add a nodeSelector if yours have a label.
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
            containers:
              - name: telegraf
                # The driver shows ROCm's topology only to a pod that may open the render nodes.
                securityContext: {privileged: true, allowPrivilegeEscalation: null}
