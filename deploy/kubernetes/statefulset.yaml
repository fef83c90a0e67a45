# A StatefulSet for the stable names alone: all state is in Kafka, so there are no volumes to claim.
apiVersion: apps/v1
kind: StatefulSet
metadata:
  name: fleetpulse
  labels:
    app.kubernetes.io/name: fleetpulse
spec:
  serviceName: worker
  replicas: 2
  podManagementPolicy: Parallel  # Or one worker that is not ready would hold up the rest.
  minReadySeconds: 15
  selector:
    matchLabels:
      app.kubernetes.io/name: fleetpulse
  template:
    metadata:
      labels:
        app.kubernetes.io/name: fleetpulse
    spec:
      enableServiceLinks: false
      automountServiceAccountToken: false
      terminationGracePeriodSeconds: 60
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        runAsGroup: 10001
        seccompProfile:
          type: RuntimeDefault
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels:
              app.kubernetes.io/name: fleetpulse
      containers:
        - name: worker
          image: fleetpulse
          envFrom:
            - configMapRef:
                name: fleetpulse
          env:
            - name: FLEETPULSE_WORKER_ID
              valueFrom:
                fieldRef:
                  fieldPath: metadata.name
            - name: FLEETPULSE_GRPC_PORT
              value: "4317"
            - name: FLEETPULSE_DATA_DIR
              value: /var/lib/fleetpulse
            - name: FLEETPULSE_TOKEN
              valueFrom:
                secretKeyRef: {name: fleetpulse, key: token}
            - name: FLEETPULSE_REDIS
              valueFrom:
                secretKeyRef: {name: fleetpulse, key: redis}
            - name: FLEETPULSE_SASL_PASSWORD
              valueFrom:
                secretKeyRef: {name: fleetpulse, key: sasl-password, optional: true}
          ports:
            - name: http
              containerPort: 6066
            - name: grpc
              containerPort: 4317
          # Only readiness depends on the broker, so losing it restarts nothing.
          startupProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 2
            timeoutSeconds: 2
            failureThreshold: 60
          livenessProbe:
            httpGet: {path: /healthz, port: http}
            periodSeconds: 15
            timeoutSeconds: 10
            failureThreshold: 6
          readinessProbe:
            httpGet: {path: /readyz, port: http}
            periodSeconds: 5
            timeoutSeconds: 5
            failureThreshold: 3
          resources:
            requests: {cpu: 500m, memory: 512Mi}
            # No CPU limit: a throttled worker misses heartbeats, and loses its partitions.
            limits: {memory: 2Gi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
          volumeMounts:
            - name: tmp
              mountPath: /tmp
            - name: data
              mountPath: /var/lib/fleetpulse
      volumes:
        - name: tmp
          emptyDir: {sizeLimit: 256Mi}
        # The history's index, which a new pod fills from Kafka. With a size limit, a full one
        # would get the worker evicted.
        - name: data
          emptyDir: {}
