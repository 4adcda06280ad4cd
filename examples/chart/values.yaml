replicaCount: 2
autoscaling:
  # With this on, the chart leaves the replica count to an autoscaler.
  enabled: false
global:
  registry: example.com
cache:
  enabled: true
  size: 128Mi
