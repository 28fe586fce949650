apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: gputally
  labels:
    app.kubernetes.io/name: gputally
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
      nodeSelector:
        kubernetes.io/os: linux
      tolerations:
        - {key: nvidia.com/gpu, operator: Exists, effect: NoSchedule}
        - {key: amd.com/gpu, operator: Exists, effect: NoSchedule}
      containers:
        - name: telegraf
          image: gputally-telegraf
          # The image's entry point would change to a user with no capabilities.
          command: [telegraf, --config, /etc/telegraf/telegraf.conf]
          env:
            - name: NODE_NAME
              valueFrom:
                fieldRef: {fieldPath: spec.nodeName}
          ports:
            - {name: metrics, containerPort: 9273}
          readinessProbe:
            tcpSocket: {port: metrics}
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
            # The kubelet's record of allocations, and a driver's library, are read below /host.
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
