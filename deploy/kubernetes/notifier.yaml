# Optional: list it in kustomization.yaml, and add `notify-urls` to the Secret.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: fleetpulse-notifier
  labels:
    app.kubernetes.io/name: fleetpulse-notifier
spec:
  replicas: 1
  strategy:
    type: Recreate  # Never two at once. Its place is kept in Kafka, so the gap loses nothing.
  selector:
    matchLabels:
      app.kubernetes.io/name: fleetpulse-notifier
  template:
    metadata:
      labels:
        # Not the workers' name, or their Services would send requests and scrapes here.
        app.kubernetes.io/name: fleetpulse-notifier
    spec:
      enableServiceLinks: false
      automountServiceAccountToken: false
      securityContext:
        runAsNonRoot: true
        runAsUser: 10001
        runAsGroup: 10001
        seccompProfile:
          type: RuntimeDefault
      containers:
        - name: notifier
          image: fleetpulse
          args: [notify]  # It listens on no port, so it has no probes.
          envFrom:
            - configMapRef:
                name: fleetpulse
          env:
            - name: FLEETPULSE_NOTIFY_URLS
              valueFrom:
                secretKeyRef: {name: fleetpulse, key: notify-urls}
            - name: FLEETPULSE_SASL_PASSWORD
              valueFrom:
                secretKeyRef: {name: fleetpulse, key: sasl-password, optional: true}
          resources:
            requests: {cpu: 50m, memory: 128Mi}
            limits: {memory: 512Mi}
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities:
              drop: [ALL]
          volumeMounts:
            - name: tmp
              mountPath: /tmp
      volumes:
        - name: tmp
          emptyDir: {sizeLimit: 64Mi}
