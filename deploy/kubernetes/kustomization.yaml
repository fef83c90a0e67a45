apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: fleetpulse
resources:
  - statefulset.yaml
  - services.yaml
  - disruption-budget.yaml
images:
  - name: fleetpulse
    newName: fleetpulse  # Where you pushed the image.
    newTag: 0.1.0
# Any setting can go here. A change gives the ConfigMap a new name, which rolls the workers.
configMapGenerator:
  - name: fleetpulse
    literals:
      - FLEETPULSE_BROKER=kafka:9092
