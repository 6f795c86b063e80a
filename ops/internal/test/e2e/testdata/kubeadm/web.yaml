# One pod, which serves its node's name. It can run on a control-plane node, so that a drain has somewhere to move it.
apiVersion: apps/v1
kind: Deployment
metadata: {name: web}
spec:
  selector: {matchLabels: {app: web}}
  template:
    metadata: {labels: {app: web}}
    spec:
      tolerations: [{key: node-role.kubernetes.io/control-plane}]
      affinity:
        nodeAffinity:
          preferredDuringSchedulingIgnoredDuringExecution:
            - weight: 100
              preference: {matchExpressions: [{key: node-role.kubernetes.io/control-plane, operator: DoesNotExist}]}
      terminationGracePeriodSeconds: 1
      containers:
        - name: web
          image: registry.example/busybox:1
          env: [{name: NODE, valueFrom: {fieldRef: {fieldPath: spec.nodeName}}}]
          command: [sh, -ec, 'echo "$NODE" >/index.html; exec httpd -f -h /']
          readinessProbe: {tcpSocket: {port: 80}, timeoutSeconds: 10}
