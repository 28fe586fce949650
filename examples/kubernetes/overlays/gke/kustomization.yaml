# For GKE's Standard clusters, with the driver that GKE installs. gputally finds its NVML below
# /host/home/kubernetes/bin/nvidia.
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
            affinity:
              nodeAffinity:
                requiredDuringSchedulingIgnoredDuringExecution:
                  nodeSelectorTerms:
                    - matchExpressions:
                        - {key: cloud.google.com/gke-accelerator, operator: Exists}
            containers:
              - name: telegraf
                # Only a privileged pod may open the GPUs' nodes without reserving a GPU.
                securityContext: {privileged: true, allowPrivilegeEscalation: null}
