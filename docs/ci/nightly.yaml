apiVersion: batch/v1
kind: CronJob
metadata:
  name: dejasim-fuzz
spec:
  schedule: "0 2 * * *"
  concurrencyPolicy: Forbid
  jobTemplate:
    spec:
      completionMode: Indexed
      completions: 8
      parallelism: 8
      # A pod that finds a bug fails. It is not retried, and the others go on.
      backoffLimitPerIndex: 0
      activeDeadlineSeconds: 7200
      template:
        spec:
          restartPolicy: Never
          containers:
            - name: fuzz
              image: your-project-with-dejasim
              workingDir: /project
              command: [sh, -c]
              args:
                - |
                  shard=$(expr "$JOB_COMPLETION_INDEX" + 1)
                  mkdir -p "/results/$JOB"
                  cargo dejasim fuzz --release --for 1h --first-seed "$(date -u +%Y%m%d)00000000000" \
                    --shard "$shard/8" --format json > "/results/$JOB/$shard.jsonl"
                  status=$?
                  [ -d target/dejasim/replays ] && cp -r target/dejasim/replays "/results/$JOB/"
                  exit $status
              env:
                - name: JOB
                  valueFrom:
                    fieldRef:
                      fieldPath: metadata.labels['batch.kubernetes.io/job-name']
              resources:
                limits: { cpu: "4", memory: 12Gi }
              volumeMounts:
                - { name: results, mountPath: /results }
          volumes:
            - name: results
              persistentVolumeClaim: { claimName: dejasim-results }
