# For Prometheus: every worker's address. One that is not ready has the series that say why.
apiVersion: v1
kind: Service
metadata:
  name: worker
  labels:
    app.kubernetes.io/name: fleetpulse
spec:
  clusterIP: None
  publishNotReadyAddresses: true
  selector:
    app.kubernetes.io/name: fleetpulse
  ports:
    - name: http
      port: 6066
      targetPort: http
---
# For the API and the web page: any worker that is ready. Never scrape through this one.
apiVersion: v1
kind: Service
metadata:
  name: fleetpulse
  labels:
    app.kubernetes.io/name: fleetpulse
spec:
  selector:
    app.kubernetes.io/name: fleetpulse
  ports:
    - name: http
      port: 6066
      targetPort: http
    - name: grpc
      port: 4317
      targetPort: grpc
