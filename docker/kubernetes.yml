# Three nodes that keep a PostgreSQL replica of a MySQL database. Push the image
# to your registry and name it below, set the two addresses, and make the secret:
#
#   kubectl create secret generic braid --from-literal=cluster="$(openssl rand -hex 32)" \
#     --from-file=source-password --from-file=sink-password
apiVersion: v1
kind: Service
metadata:
  name: braid-peers
spec:
  # The name resolves to every pod, also to those that are still starting.
  clusterIP: None
  publishNotReadyAddresses: true
  selector:
    app: braid
  ports:
    - {name: gossip, port: 7946}
    - {name: http, port: 8080}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: braid
spec:
  replicas: 3
  selector:
    matchLabels:
      app: braid
  template:
    metadata:
      labels:
        app: braid
    spec:
      automountServiceAccountToken: false
      # A Service whose name begins with braid would add BRAID_ variables.
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        fsGroup: 65532
        seccompProfile:
          type: RuntimeDefault
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              app: braid
      containers:
        - name: braid
          image: braid
          args:
            - run
            - --source=mysql://braid@mysql:3306/shop?password-file=/secrets/source-password
            - --sink=postgres://braid@postgres:5432/replica?password-file=/secrets/sink-password
            - --node=$(POD_NAME)
            - --gossip=0.0.0.0:7946
            - --actors=0.0.0.0:7947
            - --advertise=$(POD_IP)
            - --join=braid-peers:7946
            - --secret-file=/secrets/cluster
            - --http=0.0.0.0:8080
          env:
            - name: POD_NAME
              valueFrom: {fieldRef: {fieldPath: metadata.name}}
            - name: POD_IP
              valueFrom: {fieldRef: {fieldPath: status.podIP}}
          ports:
            - {name: http, containerPort: 8080}
            - {name: gossip, containerPort: 7946}
            - {name: gossip-udp, containerPort: 7946, protocol: UDP}
            - {name: actors, containerPort: 7947}
          livenessProbe:
            httpGet: {path: /healthz, port: http}
          readinessProbe:
            httpGet: {path: /readyz, port: http}
          resources:
            requests: {cpu: 500m, memory: 256Mi}
            # Raise this if single rows or the schemas run to tens of MiB.
            limits: {memory: 512Mi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
          volumeMounts:
            - {name: secrets, mountPath: /secrets, readOnly: true}
            - {name: spill, mountPath: /tmp}
      volumes:
        - name: secrets
          secret: {secretName: braid, defaultMode: 0440}
        - name: spill
          emptyDir: {}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: braid
spec:
  maxUnavailable: 1
  selector:
    matchLabels:
      app: braid
