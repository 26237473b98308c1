# Copies a graph as four buckets of models, one pod each.
#
#   kubectl create secret generic graphferry --from-env-file=keys.env   # SRC_API_KEY, DST_API_KEY
#   kubectl create --filename kubernetes-buckets.yaml
#
# Set the image and both addresses. For N buckets, set completions and BUCKETS to N.
apiVersion: batch/v1
kind: Job
metadata:
  generateName: graphferry-
spec:
  completionMode: Indexed
  completions: 4
  parallelism: 4
  backoffLimit: 8
  template:
    spec:
      # A container that fails starts again in the same pod, and resumes from the state in /data.
      restartPolicy: OnFailure
      automountServiceAccountToken: false
      securityContext:
        runAsNonRoot: true
        fsGroup: 1000
      containers:
        - name: copy
          image: registry.example.com/graphferry/cli:0.1.0
          # Kubernetes counts from 0, and buckets from 1.
          command:
            - sh
            - -c
            - >-
              exec graphferry copy "$SRC" "$DST"
              --src.bucket_id "`expr $JOB_COMPLETION_INDEX + 1`" --src.bucket_total "$BUCKETS"
          env:
            - { name: BUCKETS, value: "4" }
            - { name: SRC, value: https://faros.example.com/graphs/production }
            - { name: DST, value: https://faros.example.com/graphs/staging }
          envFrom:
            - secretRef: { name: graphferry }
          resources:
            requests: { cpu: 500m, memory: 512Mi }
            limits: { memory: 1Gi }
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: { drop: [ALL] }
          volumeMounts:
            - { name: data, mountPath: /data }
            - { name: tmp, mountPath: /tmp }
      volumes:
        - { name: data, emptyDir: {} }
        - { name: tmp, emptyDir: {} }
