namespace: shop
resources:
  - ../../base
images:
  - name: example.com/web
    newTag: 1.5.0
patches:
  - path: resources.yaml
