# For test_why.py. In each object, `says` is what `why` must say of it; an object without that must be called healthy.
# A pod's or a template's `spec` gets a plain container unless it has its own.
- {kind: Pod, name: web, labels: {app: web}, spec: {containers: [{name: c, image: i, ports: [{name: http, containerPort: 80}]}]}}
- {kind: Service, name: good, spec: {selector: {app: web}, ports: [{port: 8080, targetPort: http}]}}
- {kind: ConfigMap, name: settings, data: {colour: red}}
- {kind: Secret, name: login, stringData: {password: hunter2}}
- {kind: ServiceAccount, name: robot}
- kind: Service
  name: wrong-port
  spec: {selector: {app: web}, ports: [{port: 80, targetPort: 8080}]}
  says: ["targetPort is 8080, but the pods declare 80", "Change spec.ports[0].targetPort to 80"]
- kind: Service
  name: wrong-port-name
  spec: {selector: {app: web}, ports: [{port: 80, targetPort: htp}]}
  says: ["Did you mean http?"]
- kind: Service
  name: wrong-protocol
  spec: {selector: {app: web}, ports: [{port: 80, protocol: UDP}]}
  says: ["declare 80/TCP", "Use the protocol TCP"]
- kind: Service
  name: wrong-label
  spec: {selector: {app: webb}, ports: [{port: 80}]}
  says: ["has app=web, not app=webb", "Change spec.selector to app=web,"]
- {kind: Deployment, name: idle, spec: {replicas: 0}}
- kind: Service
  name: scaled-down
  spec: {selector: {app: idle}, ports: [{port: 80}]}
  says: ["scaled to 0", "kubectl scale deployment/idle"]
- kind: Service
  name: alias
  spec: {type: ExternalName, externalName: god.default.svc.cluster.local}
  says: ["Did you mean good?"]
- kind: Pod
  name: wrong-key
  spec: {containers: [{name: c, image: i, env: [{name: C, valueFrom: {configMapKeyRef: {name: settings, key: color}}}]}]}
  says: ["has no key color. Did you mean colour?", "spec.containers[0].env[0].valueFrom.configMapKeyRef.key to colour"]
- kind: Pod
  name: optional-key
  spec: {containers: [{name: c, image: i, envFrom: [{secretRef: {name: absent, optional: true}}]}]}
- kind: Pod
  name: wrong-secret
  spec: {volumes: [{name: v, secret: {secretName: logins}}]}
  says: ["Did you mean login?", "spec.volumes[0].secret.secretName"]
- kind: Pod
  name: wrong-sub-path
  spec:
    containers: [{name: c, image: i, volumeMounts: [{name: v, mountPath: /p, subPath: passwort}]}]
    volumes: [{name: v, secret: {secretName: login}}]
  says: ["Did you mean password?"]
- kind: Pod
  name: other-namespace
  spec: {containers: [{name: c, image: i, envFrom: [{configMapRef: {name: extension-apiserver-authentication}}]}]}
  says: ["There is one in kube-system"]
- {kind: Pod, name: selector, spec: {nodeSelector: {disk: ssd}}, says: ["(it has disk=hdd)", "kubectl label"]}
- {kind: Pod, name: wrong-scheduler, spec: {schedulerName: mine}, says: ["remove spec.schedulerName"]}
- {kind: Pod, name: gate, spec: {readinessGates: [{conditionType: x.io/up}]}, says: ["readiness gate x.io/up"]}
- {kind: Pod, name: exits, annotations: {kubeling.io/exit-code: "0"}, says: ["It has no command"]}
- kind: Deployment
  name: flapping
  annotations: {kubeling.io/exit-after: 25s, kubeling.io/exit-code: "3"}
  says: ["exit code was 3", "kubectl edit deployment/flapping"]
- {kind: Deployment, name: no-account, spec: {serviceAccountName: robbot}, says: ["Did you mean robot?"]}
- {kind: Deployment, name: no-priority, spec: {priorityClassName: high}, says: ["no PriorityClass named high"]}
- {kind: StatefulSet, name: nameless, spec: {serviceName: members}, says: ["no Service named members"]}
- kind: CronJob
  name: later
  spec: {schedule: 0 0 29 2 *, jobTemplate: {spec: {template: {spec: {restartPolicy: Never, serviceAccountName: gone, containers: [{name: c, image: i}]}}}}}
  says: ["spec.jobTemplate.spec.template.spec.serviceAccountName"]
- kind: PersistentVolume
  name: small
  spec: {storageClassName: manual, capacity: {storage: 1Gi}, accessModes: [ReadWriteOnce], hostPath: {path: /small}}
- kind: PersistentVolumeClaim
  name: too-big
  spec: {storageClassName: manual, accessModes: [ReadWriteMany], resources: {requests: {storage: 3Gi}}}
  says: ["small: has 1Gi, but the claim asks for 3Gi; offers ReadWriteOnce, not ReadWriteMany"]
- {kind: StorageClass, name: standard, provisioner: example.com/absent}
- kind: PersistentVolumeClaim
  name: wrong-class
  spec: {storageClassName: standart, accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}
  says: ["Did you mean standard?"]
- kind: PersistentVolumeClaim
  name: no-provisioner
  spec: {storageClassName: standard, accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}
  says: ["example.com/absent"]
- kind: Pod
  name: claims
  spec: {volumes: [{name: v, persistentVolumeClaim: {claimName: too-big}}]}
  says: ["the claim asks for 3Gi"]
- kind: Pod
  name: wrong-claim
  spec: {volumes: [{name: v, persistentVolumeClaim: {claimName: to-big}}]}
  says: ["Did you mean too-big?"]
- {kind: Deployment, name: single}
- kind: HorizontalPodAutoscaler
  name: no-requests
  spec: {scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: single}, maxReplicas: 3}
  says: ["requests no cpu", "kubectl set resources deployment/single"]
- {kind: Deployment, name: measured, spec: {containers: [{name: c, image: i, resources: {requests: {cpu: 1m}}}]}}
- kind: HorizontalPodAutoscaler
  name: no-metrics
  spec: {scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: measured}, maxReplicas: 3}
  says: ["It has no metrics"]
- kind: HorizontalPodAutoscaler
  name: no-target
  spec: {scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: singel}, maxReplicas: 3}
  says: ["Did you mean single?"]
- kind: HorizontalPodAutoscaler
  name: wrong-kind
  spec: {scaleTargetRef: {apiVersion: apps/v1, kind: deployment, name: single}, maxReplicas: 3}
  says: ["the kind Deployment of apps/v1"]
- kind: PodDisruptionBudget
  name: tight
  spec: {minAvailable: 1, selector: {matchLabels: {app: single}}}
  says: ["blocks a drain", "lower spec.minAvailable"]
- {kind: PodDisruptionBudget, name: roomy, spec: {maxUnavailable: 1, selector: {matchLabels: {app: measured}}}}
- kind: Node
  name: cordoned
  later: {spec: {unschedulable: true}}
  says: ["A drain cannot evict default/single-", "poddisruptionbudget/tight", "kubectl uncordon cordoned"]
- {kind: IngressClass, name: proxy, spec: {controller: example.com/proxy}}
- kind: Ingress
  name: broken
  spec:
    ingressClassName: proxi
    tls: [{secretName: login}]
    defaultBackend: {service: {name: nosuch, port: {number: 80}}}
    rules: [{http: {paths: [{path: /, pathType: Prefix, backend: {service: {name: good, port: {number: 80}}}}]}}]
  says: ["Did you mean proxy?", "no Service named nosuch", "that Service has 8080", "has no key tls.crt"]
- {kind: Role, name: reader, rules: [{apiGroups: [""], resources: [pods, pods/log], verbs: [get]}]}
- kind: Role
  name: slips
  rules: [{apiGroups: [""], resources: [deployments, pod, nodes], verbs: [lists]}]
  says: ['Add "apps"', "write pods", "write list", "a Role cannot grant them"]
- {kind: RoleBinding, name: reader, roleRef: {kind: Role, name: reader}, subjects: [{kind: ServiceAccount, name: robot}]}
- kind: RoleBinding
  name: wrong-kind
  roleRef: {kind: Role, name: view}
  subjects: [{kind: ServiceAccount, name: robt}, {kind: User, name: default}]
  says: ["Change roleRef.kind to ClusterRole", "Did you mean robot?", "not the ServiceAccount of that name"]
- kind: ValidatingWebhookConfiguration
  name: hook
  webhooks:
    - {name: a.b.c, sideEffects: None, admissionReviewVersions: [v1], clientConfig: {service: {namespace: default, name: goood}}}
  says: ["Did you mean good?"]
- {kind: Pod, name: db, labels: {app: db}, spec: {containers: [{name: c, image: i, ports: [{containerPort: 5432}]}]}}
- kind: NetworkPolicy
  name: deny-all
  spec: {podSelector: {matchLabels: {app: db}}}
  says: ["denies all ingress", "lets nobody connect to port 5432"]
- kind: Service
  name: closed
  spec: {selector: {app: db}, ports: [{port: 5432}]}
  says: ["NetworkPolicy deny-all lets nobody"]
- {kind: NetworkPolicy, name: nobody, spec: {podSelector: {matchLabels: {app: wbe}}}, says: ["has no effect"]}
- {kind: Pod, name: mute, labels: {app: mute}}
- kind: NetworkPolicy
  name: no-dns
  spec: {podSelector: {matchLabels: {app: mute}}, policyTypes: [Egress], egress: [{to: [{namespaceSelector: {matchLabels: {name: default}}}]}]}
  says: ["reach the cluster's DNS", "No namespace matches name=default"]
- kind: NetworkPolicy
  name: web
  spec: {podSelector: {matchLabels: {app: web}}, ingress: [{from: [{podSelector: {matchLabels: {app: db}}}]}]}
- {kind: IngressClass, name: ours, spec: {controller: kubeling.io/ingress}}
- {kind: Secret, name: garbled, stringData: {tls.crt: a, tls.key: b}}
- kind: Ingress
  name: shut-out
  annotations: {nginx.ingress.kubernetes.io/rewrite-target: /}
  spec: {ingressClassName: ours, tls: [{secretName: garbled}], defaultBackend: {service: {name: good, port: {number: 8080}}}}
  says: ["It has no address", "The proxy may not connect", "does not hold a certificate", "IgnoredAnnotation"]
- {kind: ServiceAccount, name: puller, imagePullSecrets: [{name: logon}], says: ["Did you mean login?"]}
- kind: PersistentVolume
  name: astray
  spec:
    storageClassName: far
    capacity: {storage: 1Gi}
    accessModes: [ReadOnlyMany]
    local: {path: /astray}
    nodeAffinity: {required: {nodeSelectorTerms: [{matchExpressions: [{key: disk, operator: In, values: [tape]}]}]}}
  says: ["matches none of the nodes"]
- kind: Role
  name: logs
  rules: [{apiGroups: [""], resources: [pods/logs], resourceNames: ["*"], verbs: [get]}]
  says: ["such as pods/log", "is no wildcard"]
- {kind: Role, name: empty, says: ["It has no rules"]}
- {kind: ClusterRole, name: nodes, rules: [{apiGroups: [""], resources: [nodes], verbs: [get]}]}
- kind: RoleBinding
  name: too-narrow
  roleRef: {kind: ClusterRole, name: nodes}
  subjects: [{kind: User, name: bob}]
  says: ["with a ClusterRoleBinding"]
- {kind: RoleBinding, name: viewer, roleRef: {kind: ClusterRole, name: view}, subjects: [{kind: User, name: bob}]}
- {kind: Service, name: address, spec: {type: ExternalName, externalName: 192.0.2.7}, says: ["reads like an address"]}
- {kind: Service, name: by-hand, spec: {ports: [{name: sql, port: 5432}]}, says: ['has the name "sql"']}
- {kind: Endpoints, name: by-hand, subsets: [{addresses: [{ip: 192.0.2.7}], ports: [{port: 5432}]}], says: ["the same name"]}
- {kind: Service, name: paired, spec: {ports: [{port: 5432}]}}
- {kind: Endpoints, name: paired, subsets: [{addresses: [{ip: 192.0.2.7}], ports: [{port: 5432}]}]}
- {kind: Endpoints, name: paird, says: ["Did you mean paired?"]}
- {kind: EndpointSlice, name: unlabelled, addressType: IPv4, endpoints: [], says: ["It names no Service"]}
- {kind: StatefulSet, name: unselected, spec: {serviceName: good}, says: ["does not select them", "to app=unselected"]}
- {kind: Pod, name: overdue, spec: {activeDeadlineSeconds: 3}, says: ["Raise spec.activeDeadlineSeconds"]}
- kind: Ingress
  name: other-host
  spec:
    ingressClassName: ours
    tls: [{hosts: [shop.exmaple]}]
    rules: [{host: shop.example, http: {paths: [{path: /, pathType: Prefix, backend: {service: {name: paired, port: {number: 5432}}}}]}}]
  says: ["its rules are for shop.example"]
- kind: MutatingWebhookConfiguration
  name: unserved
  webhooks:
    - {name: a.b.c, sideEffects: None, admissionReviewVersions: [v1], clientConfig: {service: {namespace: default, name: scaled-down, port: 80}}}
  says: ["cannot be called", "scaled to 0"]
- kind: CertificateSigningRequest
  name: ann
  spec:
    signerName: kubernetes.io/kube-apiserver-client
    usages: [client auth]
    request: LS0tLS1CRUdJTiBDRVJUSUZJQ0FURSBSRVFVRVNULS0tLS0KTUlHTk1FRUNBUUF3RGpFTU1Bb0dBMVVFQXd3RFlXNXVNQ293QlFZREsyVndBeUVBNGtadDJhNHhPNmVGTS8rcwpaRHJ4TkYvOHMwMjZaRDJxazNHbGwvWC9waXFnQURBRkJnTXJaWEFEUVFCaEZMZVA3Y2ZvTDh2eDdUcXZDOCtTClEvUmFWdkJvRmxvaFQvaHVqMUFvQ1Bmam1QU2lxdEhLSWtSQVlFRlFFb3dwUnRidHhWWi9lTkxLZ3NhZFlaQUsKLS0tLS1FTkQgQ0VSVElGSUNBVEUgUkVRVUVTVC0tLS0tCg==
  says: ["kubectl certificate approve ann"]
- {kind: Role, name: optional-kind, rules: [{apiGroups: [example.com], resources: [widgets], verbs: [get]}]}
