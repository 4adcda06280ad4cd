size: 64Mi
