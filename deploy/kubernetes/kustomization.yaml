apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: fleetpulse
resources:
  - statefulset.yaml
  - services.yaml
  - disruption-budget.yaml
  # - notifier.yaml
images:
  - name: fleetpulse
    newName: fleetpulse  # Where you pushed the image.
    newTag: 0.1.0
# Any setting but processes and port can go here.
# A change gives the ConfigMap a new name, which rolls the workers.
configMapGenerator:
  - name: fleetpulse
    literals:
      - FLEETPULSE_BROKER=kafka:9092
      # Where a browser finds the page, for links. This one suits `kubectl port-forward`.
      - FLEETPULSE_PAGE_URL=http://127.0.0.1:6066/
