# An Indexed Job that adds a published toolbox to a list of bases, in four pods. It reads the
# ConfigMap `bases`, whose key is bases.txt, and the docker-registry Secret `registry-login`.
# A pod that is restarted does only what is left of its shard.
apiVersion: batch/v1
kind: Job
metadata:
  name: overlay
spec:
  completionMode: Indexed
  completions: 4
  parallelism: 4
  backoffLimitPerIndex: 2
  template:
    spec:
      restartPolicy: Never
      imagePullSecrets:
        - name: registry-login
      securityContext:
        runAsUser: 65532
      containers:
        - name: overlay
          image: registry.example/team/ohpack/builder
          command:
            - ohpack
            - overlay
            - registry.example/team/toolbox
            - --bases=/bases/bases.txt
            - --to=registry.example/agent/{name}:{tag}
            - --shard=$(JOB_COMPLETION_INDEX)/4
            - --json
          env:
            - name: REGISTRY_AUTH_FILE
              value: /login/.dockerconfigjson
            - name: OHPACK_CACHE_DIR
              value: /tmp/cache
          volumeMounts:
            - name: bases
              mountPath: /bases
            - name: login
              mountPath: /login
      volumes:
        - name: bases
          configMap:
            name: bases
        - name: login
          secret:
            secretName: registry-login
