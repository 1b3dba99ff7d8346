# Valid values, by the name of their type. An object of a served kind is named "x" unless it says otherwise.

# These are stored before the first case.
furniture:
  - {apiVersion: scheduling.k8s.io/v1, kind: PriorityClass, metadata: {name: high}, value: 10}
  - {apiVersion: node.k8s.io/v1, kind: RuntimeClass, metadata: {name: plain}, handler: runc}
  - {apiVersion: node.k8s.io/v1, kind: RuntimeClass, metadata: {name: heavy}, handler: runc,
     overhead: {podFixed: {cpu: 100m}}, scheduling: {nodeSelector: {app: a}, tolerations: [{key: a, operator: Exists}]}}
  - {apiVersion: storage.k8s.io/v1, kind: StorageClass, metadata: {name: growing}, provisioner: example.com,
     allowVolumeExpansion: true}

# Parts that many kinds have
meta.v1.LabelSelector:
  - &selector {matchLabels: {app: a}}
  - {matchExpressions: [{key: app, operator: In, values: [a]}]}
meta.v1.LabelSelectorRequirement: [{key: app, operator: In, values: [a]}, {key: app, operator: Exists}]
meta.v1.OwnerReference: [{apiVersion: v1, kind: Thing, name: a, uid: "1", controller: true}]
meta.v1.Condition: [{type: Ready, status: "True", reason: Because, message: "", lastTransitionTime: &then "2020-01-01T00:00:00Z"}]
core.v1.LocalObjectReference: [{name: a}]
core.v1.SecretReference: [{name: a, namespace: b}]
core.v1.ObjectReference: [{kind: Pod, name: a, namespace: b}]
core.v1.TypedLocalObjectReference core.v1.TypedObjectReference:
  - {kind: PersistentVolumeClaim, name: a}
  - {apiGroup: example.com, kind: Thing, name: a}
  - {apiGroup: snapshot.storage.k8s.io, kind: VolumeSnapshot, name: a}
core.v1.NodeSelector: [&nodes {nodeSelectorTerms: [{matchExpressions: [{key: a, operator: In, values: [a]}]}]}]
core.v1.NodeSelectorRequirement: [{key: metadata.name, operator: In, values: [a]}, {key: a, operator: Gt, values: ["1"]}]

# Pods
core.v1.Pod:
  - spec: &pod {containers: [&main {name: main, image: web}]}
  - metadata: {name: x, labels: {app: a, tier: b}}
    spec:
      initContainers: [{name: first, image: web}]
      containers: [{<<: *main, ports: [{name: http, containerPort: 80}], volumeMounts: [{name: data, mountPath: /data}]}]
      volumes: [{name: data, emptyDir: {}}, {name: a, persistentVolumeClaim: {claimName: a}}]
  - spec:
      nodeName: a
      activeDeadlineSeconds: 100
      tolerations: [{key: a, operator: Exists}]
      initContainers: [{name: side, image: web, restartPolicy: Always, resources: &amounts {limits: {cpu: "1", memory: 1Gi}}}]
      containers: [{<<: *main, resources: {requests: {cpu: 100m, memory: 1Mi}, limits: {memory: 1Gi}}}]
  - spec:
      schedulingGates: [{name: a}]
      nodeSelector: {app: a}
      affinity: {nodeAffinity: {requiredDuringSchedulingIgnoredDuringExecution: *nodes}}
      resourceClaims: [{name: a, resourceClaimName: a}]
      restartPolicy: Never
      containers: [{<<: *main, resources: *amounts}]
  - spec: {hostNetwork: true, os: {name: linux}, containers: [{<<: *main, ports: [{containerPort: 80}]}, {name: b, image: web}]}
  - spec: {hostUsers: false, resources: *amounts, containers: [*main]}
  - spec: {os: {name: windows}, containers: [*main]}
core.v1.PodStatus:
  - phase: Running
    podIP: 192.0.2.7
    podIPs: [{ip: 192.0.2.7}]
    hostIP: 192.0.2.8
    conditions: [{type: Ready, status: "True"}]
    containerStatuses: [{name: main, image: web, imageID: a, ready: true, restartCount: 0, state: {running: {startedAt: *then}}}]
  - phase: Failed
    containerStatuses: [{name: main, image: web, imageID: a, ready: false, restartCount: 0, state: {terminated: {exitCode: 1}}}]
core.v1.PodTemplateSpec: [&template {metadata: {labels: {app: a}}, spec: *pod}]
core.v1.Container core.v1.EphemeralContainer: [{name: b, image: web}]
core.v1.EnvVar: [{name: a, value: b}, {name: a}, {name: a, valueFrom: {fieldRef: {fieldPath: metadata.name}}}]
core.v1.EnvFromSource: [{configMapRef: {name: a}}, {secretRef: {name: a}}]
core.v1.ConfigMapKeySelector core.v1.SecretKeySelector: [{name: a, key: a}]
core.v1.ConfigMapEnvSource core.v1.SecretEnvSource core.v1.ConfigMapVolumeSource core.v1.ConfigMapProjection core.v1.SecretProjection:
  - {name: a}
core.v1.SecretVolumeSource: [{secretName: a}]
core.v1.ResourceFieldSelector: [{containerName: main, resource: limits.cpu}, {containerName: main, resource: requests.memory}]
core.v1.DownwardAPIVolumeFile: [{path: a, fieldRef: {fieldPath: metadata.name}}, {path: a, resourceFieldRef: {containerName: main, resource: limits.cpu}}]
core.v1.ExecAction: [{command: [a]}]
core.v1.Probe core.v1.LifecycleHandler: [{exec: {command: [a]}}, {httpGet: {port: 80}}, {tcpSocket: {port: 80}}]
core.v1.ContainerResizePolicy: [{resourceName: cpu, restartPolicy: NotRequired}, {resourceName: memory, restartPolicy: RestartContainer}]
core.v1.VolumeMount: [{name: data, mountPath: /a}, {name: a, mountPath: /a, readOnly: true}]
core.v1.VolumeDevice: [{name: a, devicePath: /a}]
core.v1.SeccompProfile core.v1.AppArmorProfile: [{type: RuntimeDefault}, {type: Localhost, localhostProfile: a}]
core.v1.Toleration: [{key: a, operator: Exists}, {key: a, value: b, effect: NoExecute, tolerationSeconds: 5}]
core.v1.PodAffinityTerm: [{topologyKey: a, labelSelector: *selector}, {topologyKey: a}]
core.v1.TopologySpreadConstraint: [{maxSkew: 1, topologyKey: a, whenUnsatisfiable: DoNotSchedule, labelSelector: *selector}]
core.v1.PodResourceClaim: [{name: a, resourceClaimName: a}, {name: a, resourceClaimTemplateName: a}]
core.v1.PodOS: [{name: linux}, {name: windows}]
core.v1.PodDNSConfigOption: [{name: a}]
core.v1.Volume: [{name: b}]
core.v1.NFSVolumeSource: [{server: a, path: /a}]
core.v1.FCVolumeSource: [{targetWWNs: [a], lun: 1}, {wwids: [a]}]
core.v1.FlockerVolumeSource: [{datasetName: a}]
core.v1.StorageOSVolumeSource core.v1.StorageOSPersistentVolumeSource: [{volumeName: a}]
core.v1.ScaleIOVolumeSource core.v1.ScaleIOPersistentVolumeSource: [{gateway: a, system: a, volumeName: a, secretRef: {name: a}}]
core.v1.EphemeralVolumeSource:
  - volumeClaimTemplate: {spec: &claim {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}
core.v1.PersistentVolumeClaimSpec: [*claim]
core.v1.PodTemplate: [{template: *template}]
core.v1.Binding: [{target: {kind: Node, name: a}}]

# Workloads
core.v1.ReplicationController: [{spec: {template: *template}}, {spec: {replicas: 2, selector: {app: a}, template: *template}}]
apps.v1.ReplicaSet: [{spec: &replicated {selector: *selector, template: *template}}]
apps.v1.Deployment: [{spec: *replicated}, {spec: {<<: *replicated, strategy: {rollingUpdate: {maxSurge: 0, maxUnavailable: 1}}}}]
apps.v1.DaemonSet: [{spec: *replicated}, {spec: {<<: *replicated, updateStrategy: {type: OnDelete}}}]
apps.v1.StatefulSet:
  - spec: *replicated
  - spec:
      serviceName: a
      selector: *selector
      template: {metadata: {labels: {app: a}}, spec: {containers: [{<<: *main, volumeMounts: [{name: data, mountPath: /data}]}]}}
      volumeClaimTemplates: [{metadata: {name: data}, spec: *claim}]
apps.v1.DeploymentStatus apps.v1.StatefulSetStatus: [{replicas: 3, readyReplicas: 2, availableReplicas: 1, collisionCount: 2}]
apps.v1.ReplicaSetStatus core.v1.ReplicationControllerStatus: [{replicas: 3, readyReplicas: 2, availableReplicas: 1}]
apps.v1.DaemonSetStatus: [{numberReady: 2, collisionCount: 2}]
apps.v1.ControllerRevision: [{revision: 1, data: {a: b}}]
batch.v1.Job:
  - spec: &job {template: &once {spec: {<<: *pod, restartPolicy: Never}}}
  - spec: &indexed {template: *once, completionMode: Indexed, completions: 3, backoffLimitPerIndex: 1}
  - spec: {template: *once, suspend: true, completionMode: Indexed, completions: 3, parallelism: 3}
  - spec: {manualSelector: true, selector: *selector, template: {<<: *once, metadata: {labels: {app: a}}}}
batch.v1.JobStatus:
  - {startTime: *then, active: 1, ready: 1, failed: 1, uncountedTerminatedPods: {succeeded: [a]}}
  - {startTime: *then, completionTime: *then, succeeded: 1,
     conditions: [{type: SuccessCriteriaMet, status: "True"}, {type: Complete, status: "True"}]}
  - {startTime: *then, conditions: [{type: FailureTarget, status: "True"}, {type: Failed, status: "True"}]}
batch.v1.PodFailurePolicyRule:
  - {action: FailJob, onExitCodes: {operator: In, values: [1, 42]}}
  - {action: Ignore, onPodConditions: [{type: DisruptionTarget}]}
batch.v1.SuccessPolicyRule: [{succeededCount: 1}, {succeededIndexes: "0-1"}]
batch.v1.CronJob:
  - spec: {schedule: "* * * * *", jobTemplate: {spec: *job}}
  - spec: {schedule: "@daily", timeZone: UTC, jobTemplate: {spec: *indexed}}
policy.v1.PodDisruptionBudget: [{spec: {minAvailable: 1, selector: *selector}}]
autoscaling.v1.HorizontalPodAutoscaler: [{spec: &scaled {scaleTargetRef: &target {apiVersion: apps/v1, kind: Deployment, name: a}, maxReplicas: 3}}]
autoscaling.v2.HorizontalPodAutoscaler: [{spec: *scaled}]
autoscaling.v2.MetricSpec:
  - {type: Resource, resource: {name: cpu, target: {type: Utilization, averageUtilization: 50}}}
  - {type: ContainerResource, containerResource: {name: cpu, container: main, target: &average {type: AverageValue, averageValue: "1"}}}
  - {type: Pods, pods: {metric: {name: a}, target: *average}}
  - {type: Object, object: {describedObject: *target, metric: {name: a}, target: {type: Value, value: "1"}}}
  - {type: External, external: {metric: {name: a}, target: *average}}
autoscaling.v2.MetricTarget: [*average]

# Networking
core.v1.Service:
  - spec: {ports: [{port: 80}], selector: {app: a}}
  - spec: {clusterIP: None}
  - spec: {clusterIP: 10.96.0.77, sessionAffinity: ClientIP, ports: [{name: a, port: 80}, {name: b, port: 80, protocol: UDP}]}
  - spec: {type: NodePort, ports: [{port: 80, nodePort: 30001}]}
  - spec: {type: LoadBalancer, externalTrafficPolicy: Local, ports: [{port: 80}]}
  - spec: {type: ExternalName, externalName: a.example.com}
core.v1.LoadBalancerIngress networking.v1.IngressLoadBalancerIngress: [{ip: 192.0.2.7}, {hostname: a.example.com}]
core.v1.Endpoints: [{subsets: [&subset {addresses: [{ip: 192.0.2.7}], ports: [{port: 80}]}]}]
core.v1.EndpointSubset: [*subset]
discovery.v1.EndpointSlice:
  - {addressType: IPv4, endpoints: [{addresses: [192.0.2.7]}], ports: [{port: 80}]}
  - {addressType: IPv6, endpoints: [{addresses: ["2001:db8::7"]}]}
  - {addressType: FQDN, endpoints: [{addresses: [a.example.com]}]}
networking.v1.Ingress:
  - spec: {defaultBackend: &backend {service: {name: a, port: {number: 80}}}}
  - spec: {tls: [{hosts: [a], secretName: a}], rules: [{host: a, http: {paths: [&route {path: /a, pathType: Prefix, backend: *backend}]}}]}
networking.v1.IngressBackend: [*backend, {resource: {apiGroup: example.com, kind: Thing, name: a}}]
networking.v1.HTTPIngressPath: [*route]
networking.v1.IngressClass: [{spec: {controller: example.com/a}}]
networking.v1.NetworkPolicy: [{spec: {podSelector: {}}}]
networking.v1.NetworkPolicyPeer: [{podSelector: *selector}, {ipBlock: {cidr: 192.0.2.0/24}}]
networking.v1.NetworkPolicyPort: [{port: 80}, {port: http}, {}]
networking.v1.IPAddress: [{metadata: {name: 192.0.2.7}, spec: {parentRef: {resource: things, name: a}}}]
networking.v1.ServiceCIDR: [{spec: {cidrs: [192.0.2.0/24]}}]

# Storage
core.v1.PersistentVolumeClaim: [{spec: *claim}, {spec: {<<: *claim, storageClassName: growing, volumeName: a}}]
core.v1.PersistentVolumeClaimStatus: [{phase: Bound, capacity: {storage: 1Gi}, accessModes: [ReadWriteOnce]}]
core.v1.PersistentVolume:
  - spec: {<<: &volume {accessModes: [ReadWriteOnce], capacity: {storage: 1Gi}}, hostPath: {path: /a}}
  - spec: {<<: *volume, local: {path: /a}, nodeAffinity: {required: *nodes}}
  - spec: {<<: *volume, csi: &csi {driver: example.com, volumeHandle: a}}
core.v1.PersistentVolumeSpec: [{accessModes: [ReadWriteOnce], csi: *csi}]
storage.v1.StorageClass: [{provisioner: example.com/a}]
storage.v1.CSIDriver: [{spec: {}}]
storage.v1.CSINode: [{spec: {drivers: [{name: example.com, nodeID: a}]}}]
storage.v1.CSIStorageCapacity: [{storageClassName: a, capacity: 1Gi}]
storage.v1.VolumeAttachment:
  - spec: {attacher: example.com, nodeName: a, source: {persistentVolumeName: a}}
  - spec: {attacher: example.com, nodeName: a, source: {inlineVolumeSpec: {accessModes: [ReadWriteOnce], csi: *csi}}}
storage.v1.VolumeAttributesClass: [{driverName: example.com, parameters: {a: b}}]

# Devices
resource.v1.DeviceClass: [{spec: {}}]
resource.v1.DeviceSelector: [{cel: {expression: "true"}}]
resource.v1.DeviceClassConfiguration resource.v1.DeviceClaimConfiguration: [{opaque: &opaque {driver: example.com, parameters: {a: b}}}]
resource.v1.DeviceAllocationConfiguration: [{source: FromClaim, opaque: *opaque}]
resource.v1.ResourceClaim:
  - spec: &devices
      devices: {requests: [{name: a, exactly: {deviceClassName: a}}, {name: b, firstAvailable: [{name: c, deviceClassName: a}]}]}
resource.v1.ResourceClaimStatus:
  - allocation: {devices: {results: [{request: a, driver: example.com, pool: a, device: a}]}}
    reservedFor: [{resource: pods, name: a, uid: "1"}]
    devices: [{driver: example.com, pool: a, device: a}]
resource.v1.DeviceConstraint: [{matchAttribute: example.com/a}]
resource.v1.ResourceClaimTemplate: [{spec: {spec: *devices}}]
resource.v1.ResourceSlice:
  - spec: {driver: example.com, nodeName: a, pool: &pool {name: a, generation: 1, resourceSliceCount: 1}, devices: [{name: a}]}
  - spec: {driver: example.com, nodeSelector: *nodes, pool: *pool}
resource.v1.DeviceAttribute: [{int: 1}, {string: a}, {version: 1.2.3}]

# Access
rbac.v1.Role: [{rules: [&rule {verbs: [get], apiGroups: [""], resources: [pods]}]}]
rbac.v1.ClusterRole: [{rules: [*rule, {verbs: [get], nonResourceURLs: [/a]}]}]
rbac.v1.PolicyRule: [*rule]
rbac.v1.RoleBinding rbac.v1.ClusterRoleBinding: [{roleRef: {kind: ClusterRole, name: a}, subjects: [{kind: User, name: a}]}]
rbac.v1.Subject: [{kind: Group, name: a}, {kind: ServiceAccount, name: a, namespace: b}]
core.v1.ServiceAccount: [{}]
certificates.v1.CertificateSigningRequest:
  - spec:
      signerName: example.com/a
      usages: [client auth]
      request: LS0tLS1CRUdJTiBDRVJUSUZJQ0FURSBSRVFVRVNULS0tLS0KTUlHTE1EOENBUUF3RERFS01BZ0dBMVVFQXd3QllUQXFNQVVHQXl0bGNBTWhBTVZnbFRiWmFqWXg1ZUNaU0Y1eQo2VHV4TUVJTEdlMTFrZzNNTmN3d1RQYmVvQUF3QlFZREsyVndBMEVBV1NWREw4Z1dHWGZNU1FpNFBTbUNmUWdGCk1FOTh3ajlmcFJzajVyODlKOW90NC9SdjQ1YzMzOEhDcXN6TzBKSVJDSVc4Y2tUSlFFVjlBaEwxRkZyMkJRPT0KLS0tLS1FTkQgQ0VSVElGSUNBVEUgUkVRVUVTVC0tLS0tCg==
certificates.v1.CertificateSigningRequestStatus: [{conditions: [{type: Failed, status: "True"}]}]
authentication.v1.TokenReview: [{metadata: {}, spec: {token: a}}]
authentication.v1.SelfSubjectReview: [{metadata: {}}]
authorization.v1.SubjectAccessReview: [{metadata: {}, spec: {user: a, resourceAttributes: {verb: get, resource: pods}}}]
authorization.v1.LocalSubjectAccessReview:
  - {metadata: {}, spec: {user: a, resourceAttributes: {verb: get, namespace: of-localsubjectaccessreviews}}}
authorization.v1.SelfSubjectAccessReview: [{metadata: {}, spec: {nonResourceAttributes: {verb: get, path: /a}}}]
authorization.v1.SelfSubjectRulesReview: [{metadata: {}, spec: {namespace: default}}]

# The rest of the core
core.v1.ConfigMap: [{data: {a: b}}, {immutable: true, data: {a: b}, binaryData: {b: YQ==}}]
core.v1.Secret: [{data: {a: YQ==}}, {immutable: true, type: kubernetes.io/tls, stringData: {tls.crt: a, tls.key: a}}]
core.v1.Namespace: [{}]
core.v1.Node: [{}, {spec: {podCIDR: 192.0.2.0/24, providerID: a, taints: [{key: a, effect: NoSchedule}]}}]
core.v1.LimitRange:
  - spec: {limits: [{type: Container, min: {cpu: 100m}, max: {cpu: "2"}}]}
  - spec: {limits: [{type: Pod, max: {cpu: "2"}}, {type: PersistentVolumeClaim, min: {storage: 1Mi}}]}
core.v1.ResourceQuota: [{spec: {hard: {pods: "1"}}}, {spec: {hard: {cpu: "1"}, scopes: [Terminating]}}]
core.v1.ScopedResourceSelectorRequirement: [{scopeName: PriorityClass, operator: In, values: [a]}, {scopeName: BestEffort, operator: Exists}]
core.v1.Event:
  - {involvedObject: &about {kind: Pod, name: a, namespace: of-events}, reason: Because, type: Normal}
  - {involvedObject: *about, eventTime: &exactly "2020-01-01T00:00:00.000000Z", reason: Because, action: a,
     reportingComponent: a, reportingInstance: a}
events.v1.Event:
  - {regarding: *about, eventTime: *exactly, type: Normal, reason: Because, action: a, reportingController: a, reportingInstance: a}
events.v1.EventSeries: [{count: 2, lastObservedTime: *exactly}]
coordination.v1.Lease: [{spec: {holderIdentity: a}}]
node.v1.RuntimeClass: [{handler: runc}]
scheduling.v1.PriorityClass: [{value: 1}]

# What steers the API server itself. Stored, each of these matches no request of a case.
flowcontrol.v1.FlowSchema:
  - spec:
      priorityLevelConfiguration: {name: global-default}
      rules:
        - subjects: [{kind: User, user: {name: nobody}}]
          resourceRules: [{verbs: [get], apiGroups: [""], resources: [pods], namespaces: [a]}]
          nonResourceRules: [{verbs: [get], nonResourceURLs: [/a]}]
flowcontrol.v1.Subject: [{kind: Group, group: {name: a}}, {kind: ServiceAccount, serviceAccount: {name: a, namespace: b}}]
flowcontrol.v1.PriorityLevelConfiguration:
  - spec: {type: Limited, limited: {limitResponse: {type: Reject}}}
  - spec: {type: Limited, limited: {limitResponse: {type: Queue, queuing: {queues: 8, handSize: 2}}}}
apiregistration.v1.APIService:
  - metadata: {name: v1.served.example.com}
    spec: {group: served.example.com, version: v1, groupPriorityMinimum: 1, versionPriority: 1}
apiregistration.v1.ServiceReference: [{namespace: a, name: a}]
admissionregistration.v1.MutatingWebhookConfiguration admissionregistration.v1.ValidatingWebhookConfiguration:
  - webhooks:
      - name: a.example.com
        clientConfig: {service: {namespace: nowhere, name: nobody}}
        sideEffects: None
        admissionReviewVersions: [v1]
        rules: [&nothing {operations: [CREATE], apiGroups: [nowhere.example.com], apiVersions: [v1], resources: [things]}]
admissionregistration.v1.ValidatingAdmissionPolicy:
  - spec: {matchConstraints: {resourceRules: [*nothing]}, validations: [{expression: "true"}]}
admissionregistration.v1.ValidatingAdmissionPolicyBinding: [{spec: {policyName: nobody, validationActions: [Deny]}}]
admissionregistration.v1.RuleWithOperations admissionregistration.v1.NamedRuleWithOperations: [*nothing]
admissionregistration.v1.ParamRef: [{name: a, parameterNotFoundAction: Deny}]

# Custom resources
apiextensions.v1.JSONSchemaProps: [{type: string}, {type: object}, {type: array, items: {type: string}}]
apiextensions.v1.CustomResourceDefinition:
  - metadata: {name: things.example.com}
    spec:
      group: example.com
      scope: Namespaced
      names: {plural: things, kind: Thing}
      versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object, properties: {a: {type: string}}}}}]
custom:
  - object:
      apiVersion: custom.example.com/v1
      kind: Widget
      metadata: {name: x}
      spec: {replicas: 2, colour: red, tags: [a, b], parts: [{name: a, size: 1}], port: 80, free: {a: [1]}}
    definition:
      apiVersion: apiextensions.k8s.io/v1
      kind: CustomResourceDefinition
      metadata: {name: widgets.custom.example.com}
      spec:
        group: custom.example.com
        scope: Namespaced
        names: {plural: widgets, kind: Widget}
        versions:
          - name: v1
            served: true
            storage: true
            subresources: {status: {}, scale: {specReplicasPath: .spec.replicas, statusReplicasPath: .status.replicas}}
            schema:
              openAPIV3Schema:
                type: object
                properties:
                  status: {type: object, properties: {replicas: {type: integer}}}
                  spec:
                    type: object
                    required: [colour]
                    x-kubernetes-validations: [{rule: self.replicas < 100}]
                    properties:
                      replicas: {type: integer, minimum: 0, default: 1}
                      colour: {type: string, enum: [red, a], x-kubernetes-validations: [{rule: self == oldSelf}]}
                      tags: {type: array, x-kubernetes-list-type: set, items: {type: string, pattern: "^[a-z]+$"}}
                      port: {x-kubernetes-int-or-string: true}
                      free: {type: object, x-kubernetes-preserve-unknown-fields: true}
                      parts:
                        type: array
                        x-kubernetes-list-type: map
                        x-kubernetes-list-map-keys: [name]
                        items: {type: object, required: [name], properties: {name: {type: string, maxLength: 9}, size: {type: number}}}
