# An autoscaling Ray cluster for KubeRay 1.6 or later. docs/cluster.md says how to start it.
apiVersion: ray.io/v1
kind: RayCluster
metadata:
  name: rstray
spec:
  rayVersion: 2.61.0
  authOptions: {mode: token}
  enableInTreeAutoscaling: true
  autoscalerOptions: {idleTimeoutSeconds: 300}
  headGroupSpec:
    rayStartParams: {num-cpus: "0"}  # it only schedules, so that workers can scale to zero
    template:
      spec:
        securityContext: &unprivileged {runAsNonRoot: true}
        containers:
          - name: ray
            image: &image rstray:train
            envFrom: &secrets
              - secretRef: {name: rstray, optional: true}  # the AWS settings, and RSTRAY_API_KEY
            env:
              # What the groups below add up to. A job cannot read that from KubeRay.
              - {name: RSTRAY_CLUSTER_CAPACITY, value: '{"CPU": 1632, "GPU": 4}'}
            resources:
              limits: {cpu: "4", memory: 16Gi}
  workerGroupSpecs:
    - groupName: cpu
      replicas: 0
      minReplicas: 0
      maxReplicas: 100
      rayStartParams: {}
      template:
        spec:
          securityContext: *unprivileged
          containers:
            - name: ray
              image: *image
              envFrom: *secrets
              resources:
                limits: {cpu: "16", memory: 32Gi}
    - groupName: gpu
      replicas: 0
      minReplicas: 0
      maxReplicas: 4
      rayStartParams: {}
      template:
        spec:
          securityContext: *unprivileged
          containers:
            - name: ray
              image: *image
              envFrom: *secrets
              resources:
                limits: {cpu: "8", memory: 48Gi, nvidia.com/gpu: "1"}
