# gputally in Telegraf on every node, for Prometheus to scrape. It needs no API access.
# Build the image from Containerfile, push it to your registry, and name it below.
# With NVIDIA's GPU operator or on GKE, use an overlay in kubernetes/ instead.
apiVersion: v1
kind: ConfigMap
metadata:
  name: gputally
data:
  telegraf.conf: |
    [agent]
      interval = "15s"
      flush_interval = "2s"
      hostname = "${NODE_NAME}"

    [[inputs.execd]]
      command = ["gputally", "telegraf", "--host-root", "/host"]
      signal = "STDIN"
      data_format = "influx"

    [[outputs.prometheus_client]]
      listen = ":9273"
      metric_version = 2
      # A series whose labels have changed counts twice in sums until it expires.
      expiration_interval = "20s"
---
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: gputally
spec:
  selector:
    matchLabels:
      app.kubernetes.io/name: gputally
  template:
    metadata:
      labels:
        app.kubernetes.io/name: gputally
      annotations:
        # Scrape with honor_labels: `namespace`, `pod` and `container` are the GPU holder's.
        prometheus.io/scrape: "true"
        prometheus.io/port: "9273"
    spec:
      hostPID: true
      automountServiceAccountToken: false
      # On NVIDIA nodes, if its runtime is not the default one:
      # runtimeClassName: nvidia
      tolerations:
        - {key: nvidia.com/gpu, operator: Exists, effect: NoSchedule}
        - {key: amd.com/gpu, operator: Exists, effect: NoSchedule}
      containers:
        - name: telegraf
          image: registry.invalid/gputally-telegraf:latest
          # The image's entry point would change to a user with no capabilities.
          command: [telegraf, --config, /etc/telegraf/telegraf.conf]
          env:
            - name: NODE_NAME
              valueFrom:
                fieldRef: {fieldPath: spec.nodeName}
            # NVIDIA's runtime then adds NVML and the device nodes, and reserves no GPU.
            - {name: NVIDIA_VISIBLE_DEVICES, value: all}
            - {name: NVIDIA_DRIVER_CAPABILITIES, value: utility}
          ports:
            - {name: metrics, containerPort: 9273}
          resources:
            requests: {cpu: 20m, memory: 128Mi}
            limits: {memory: 512Mi}
          securityContext:
            runAsUser: 0
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
              add: [BPF, PERFMON, SYS_PTRACE, DAC_READ_SEARCH]
            # The default profiles hide other processes' files. This key needs Kubernetes 1.30.
            appArmorProfile: {type: Unconfined}
            seLinuxOptions: {type: spc_t}
          volumeMounts:
            - {name: host, mountPath: /host, readOnly: true, mountPropagation: HostToContainer}
            - {name: state, mountPath: /var/lib/gputally}
            - {name: config, mountPath: /etc/telegraf, readOnly: true}
      volumes:
        - name: host
          hostPath: {path: /}
        - name: state
          hostPath: {path: /var/lib/gputally, type: DirectoryOrCreate}
        - name: config
          configMap: {name: gputally}
