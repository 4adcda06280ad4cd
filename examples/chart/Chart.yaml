apiVersion: v2
name: web
version: 1.0.0
appVersion: 1.5.0
dependencies:
  - name: cache
    version: 1.0.0
    condition: cache.enabled
