# Runs an image made with `anoa --oci` on nodes that have urunc. See containers.md.
apiVersion: node.k8s.io/v1
kind: RuntimeClass
metadata:
  name: urunc
handler: urunc
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: shop
spec:
  replicas: 2
  selector:
    matchLabels:
      app: shop
  strategy:
    rollingUpdate:
      maxUnavailable: 0
  template:
    metadata:
      labels:
        app: shop
    spec:
      runtimeClassName: urunc
      # Each Service of the namespace would add seven variables to a command line of at most 4,095 bytes.
      enableServiceLinks: false
      containers:
        - name: shop
          image: registry.example.com/shop:1
          # With /urunit first, urunc passes the variables in a file if it can. This hides the image's arguments: use args.
          command: [/urunit, /shop]
          env:
            # The pod's resolv.conf does not reach the guest. This address is kubeadm's; yours is that of the Service
            # kube-dns in kube-system.
            - name: anoa.dns
              value: 10.96.0.10
            - name: POD_NAMESPACE
              valueFrom:
                fieldRef:
                  fieldPath: metadata.namespace
            - name: anoa.search
              value: $(POD_NAMESPACE).svc.cluster.local,svc.cluster.local,cluster.local
            - name: anoa.ndots
              value: "5"
            # Older versions of urunc pass no MTU. This one is small enough for the usual overlay networks.
            - name: anoa.mtu
              value: "1280"
          ports:
            - name: http
              containerPort: 80
          resources:
            limits:
              cpu: "1"
              memory: 256Mi
          readinessProbe:
            httpGet:
              path: /healthz
              port: http
            periodSeconds: 1
          livenessProbe:
            httpGet:
              path: /healthz
              port: http
            periodSeconds: 10
          lifecycle:
            preStop:
              sleep:
                seconds: 5
---
apiVersion: v1
kind: Service
metadata:
  name: shop
spec:
  selector:
    app: shop
  ports:
    - port: 80
      targetPort: http
