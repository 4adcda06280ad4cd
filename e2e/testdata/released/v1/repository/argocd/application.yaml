apiVersion: argoproj.io/v1alpha1
kind: Application
metadata: {name: shop}
spec:
  ignoreDifferences: [{kind: ConfigMap, jsonPointers: [/data/mode]}]
  syncPolicy: {syncOptions: [RespectIgnoreDifferences=true]}
