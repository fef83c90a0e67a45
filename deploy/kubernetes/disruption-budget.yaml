apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: fleetpulse
  labels:
    app.kubernetes.io/name: fleetpulse
spec:
  maxUnavailable: 1
  # While Kafka is away no worker is ready, and that must not block a node's drain.
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels:
      app.kubernetes.io/name: fleetpulse
