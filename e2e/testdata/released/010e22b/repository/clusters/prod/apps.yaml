apiVersion: kustomize.toolkit.fluxcd.io/v1
kind: Kustomization
metadata: {name: api, namespace: flux-system}
spec:
  interval: 10m
  path: ./apps/api
  prune: true
  sourceRef: {kind: GitRepository, name: flux-system}
  postBuild: {substitute: {REGION: north}}
---
apiVersion: kustomize.toolkit.fluxcd.io/v1
kind: Kustomization
metadata: {name: jobs, namespace: flux-system}
spec:
  interval: 10m
  path: ./apps/jobs
  prune: true
  sourceRef: {kind: GitRepository, name: flux-system}
  dependsOn: [{name: api}]
