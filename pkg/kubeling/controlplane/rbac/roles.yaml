# The default roles, under upstream's names. `NAMESPACE/NAME` is a Role; any other name a ClusterRole.
#
#   rules       in the form that kubekit.controller.rules describes
#   bound       the subjects of its binding, which has the role's name unless `binding` gives another
#   part of     the aggregated role that takes in these rules

admin:
  aggregated: true
cluster-admin:
  bound: [group system:masters]
  rules:
  - "* on * in *"
  - "* at *"
edit:
  part of: admin
  aggregated: true
system:aggregate-to-admin:
  part of: admin
  rules:
  - create on localsubjectaccessreviews in authorization.k8s.io
  - read write on rolebindings roles in rbac.authorization.k8s.io
system:aggregate-to-edit:
  part of: edit
  rules:
  - read on pods/attach pods/exec pods/portforward pods/proxy secrets services/proxy
  - impersonate on serviceaccounts
  - write on pods pods/attach pods/exec pods/portforward pods/proxy
  - create on pods/eviction
  - write on configmaps events persistentvolumeclaims replicationcontrollers replicationcontrollers/scale
    secrets serviceaccounts services services/proxy
  - create on serviceaccounts/token
  - write on daemonsets deployments deployments/rollback deployments/scale replicasets replicasets/scale
    statefulsets statefulsets/scale in apps
  - write on horizontalpodautoscalers in autoscaling
  - write on cronjobs jobs in batch
  - write on daemonsets deployments deployments/rollback deployments/scale ingresses networkpolicies
    replicasets replicasets/scale replicationcontrollers/scale in extensions
  - write on poddisruptionbudgets in policy
  - write on ingresses networkpolicies in networking.k8s.io
  - read write on leases in coordination.k8s.io
  - write on resourceclaims resourceclaimtemplates in resource.k8s.io
system:aggregate-to-view:
  part of: view
  rules:
  - read on configmaps endpoints persistentvolumeclaims persistentvolumeclaims/status pods
    replicationcontrollers replicationcontrollers/scale serviceaccounts services services/status
  - read on bindings events limitranges namespaces/status pods/log pods/status replicationcontrollers/status
    resourcequotas resourcequotas/status
  - read on namespaces
  - read on endpointslices in discovery.k8s.io
  - read on controllerrevisions daemonsets daemonsets/status deployments deployments/scale deployments/status
    replicasets replicasets/scale replicasets/status statefulsets statefulsets/scale statefulsets/status in
    apps
  - read on horizontalpodautoscalers horizontalpodautoscalers/status in autoscaling
  - read on cronjobs cronjobs/status jobs jobs/status in batch
  - read on daemonsets daemonsets/status deployments deployments/scale deployments/status ingresses
    ingresses/status networkpolicies replicasets replicasets/scale replicasets/status
    replicationcontrollers/scale in extensions
  - read on poddisruptionbudgets poddisruptionbudgets/status in policy
  - read on ingresses ingresses/status networkpolicies in networking.k8s.io
  - read on resourceclaims resourceclaims/status resourceclaimtemplates in resource.k8s.io
system:auth-delegator:
  rules:
  - create on tokenreviews in authentication.k8s.io
  - create on subjectaccessreviews in authorization.k8s.io
system:basic-user:
  bound: [group system:authenticated]
  rules:
  - create on selfsubjectaccessreviews selfsubjectrulesreviews in authorization.k8s.io
  - create on selfsubjectreviews in authentication.k8s.io
system:certificates.k8s.io:certificatesigningrequests:nodeclient:
  rules:
  - create on certificatesigningrequests/nodeclient in certificates.k8s.io
system:certificates.k8s.io:certificatesigningrequests:selfnodeclient:
  rules:
  - create on certificatesigningrequests/selfnodeclient in certificates.k8s.io
system:certificates.k8s.io:kube-apiserver-client-approver:
  rules:
  - approve on signers in certificates.k8s.io named kubernetes.io/kube-apiserver-client
system:certificates.k8s.io:kube-apiserver-client-kubelet-approver:
  rules:
  - approve on signers in certificates.k8s.io named kubernetes.io/kube-apiserver-client-kubelet
system:certificates.k8s.io:kubelet-serving-approver:
  rules:
  - approve on signers in certificates.k8s.io named kubernetes.io/kubelet-serving
system:certificates.k8s.io:legacy-unknown-approver:
  rules:
  - approve on signers in certificates.k8s.io named kubernetes.io/legacy-unknown
system:discovery:
  bound: [group system:authenticated]
  rules:
  - get at /api /api/* /apis /apis/* /healthz /livez /openapi /openapi/* /readyz /version /version/
system:heapster:
  rules:
  - read on events namespaces nodes pods
  - read on deployments in extensions
system:kube-aggregator:
  rules:
  - read on endpoints services
system:kube-controller-manager:
  bound: [user system:kube-controller-manager]
  rules:
  - create patch update on events in core events.k8s.io
  - create on leases in coordination.k8s.io
  - get update on leases in coordination.k8s.io named kube-controller-manager
  - create on secrets serviceaccounts
  - delete on secrets
  - get on configmaps namespaces secrets serviceaccounts
  - update on secrets serviceaccounts
  - create on tokenreviews in authentication.k8s.io
  - create on subjectaccessreviews in authorization.k8s.io
  - list watch on * in *
  - create on serviceaccounts/token
system:kube-dns:
  bound: [account kube-system/kube-dns]
  rules:
  - list watch on endpoints services
system:kube-scheduler:
  bound: [user system:kube-scheduler]
  rules:
  - create patch update on events in core events.k8s.io
  - create on leases in coordination.k8s.io
  - read update on leases in coordination.k8s.io named kube-scheduler
  - read write on leasecandidates in coordination.k8s.io
  - read on nodes
  - read delete on pods
  - create on bindings pods/binding
  - patch update on pods/status
  - read on replicationcontrollers services
  - read on replicasets in apps extensions
  - read on statefulsets in apps
  - read on poddisruptionbudgets in policy
  - read on persistentvolumeclaims persistentvolumes
  - create on tokenreviews in authentication.k8s.io
  - create on subjectaccessreviews in authorization.k8s.io
  - read on csinodes in storage.k8s.io
  - read on volumeattachments in storage.k8s.io
  - read on namespaces
  - read on csidrivers in storage.k8s.io
  - read on csistoragecapacities in storage.k8s.io
  - read on deviceclasses in resource.k8s.io
  - read patch update on resourceclaims in resource.k8s.io
  - read patch update on resourceclaims/status in resource.k8s.io
  - update on pods/finalizers
  - read on resourceslices in resource.k8s.io
system:kubelet-api-admin:
  rules:
  - read on nodes
  - proxy on nodes
  - "* on nodes/log nodes/metrics nodes/proxy nodes/stats"
  - "* on nodes/configz nodes/healthz nodes/pods"
system:monitoring:
  bound: [group system:monitoring]
  rules:
  - get at /healthz /healthz/* /livez /livez/* /metrics /metrics/slis /readyz /readyz/*
  - get on nodes/metrics
system:node:
  bound: []
  rules:
  - create on tokenreviews in authentication.k8s.io
  - create on localsubjectaccessreviews subjectaccessreviews in authorization.k8s.io
  - read on services
  - read create on nodes
  - patch update on nodes/status
  - patch update on nodes
  - create patch update on events
  - read on pods
  - create delete on pods
  - patch update on pods/status
  - create on pods/eviction
  - read on configmaps secrets
  - get on persistentvolumeclaims persistentvolumes
  - get on endpoints
  - read create on certificatesigningrequests in certificates.k8s.io
  - create delete get patch update on leases in coordination.k8s.io
  - get on volumeattachments in storage.k8s.io
  - create on serviceaccounts/token
  - get patch update on persistentvolumeclaims/status
  - read on csidrivers in storage.k8s.io
  - create delete get patch update on csinodes in storage.k8s.io
  - read on runtimeclasses in node.k8s.io
  - get on resourceclaims in resource.k8s.io
  - deletecollection on resourceslices in resource.k8s.io
  - get on serviceaccounts
system:node-bootstrapper:
  rules:
  - read create on certificatesigningrequests in certificates.k8s.io
system:node-problem-detector:
  rules:
  - get on nodes
  - patch on nodes/status
  - create patch update on events in core events.k8s.io
system:node-proxier:
  bound: [user system:kube-proxy]
  rules:
  - list watch on endpoints services
  - read on nodes
  - create patch update on events in core events.k8s.io
  - list watch on servicecidrs in networking.k8s.io
  - list watch on endpointslices in discovery.k8s.io
system:persistent-volume-provisioner:
  rules:
  - read create delete on persistentvolumes
  - read update on persistentvolumeclaims
  - read on storageclasses in storage.k8s.io
  - watch on events
  - create patch update on events in core events.k8s.io
system:public-info-viewer:
  bound: [group system:authenticated, group system:unauthenticated]
  rules:
  - get at /healthz /livez /readyz /version /version/
system:service-account-issuer-discovery:
  bound: [group system:serviceaccounts]
  rules:
  - get at /.well-known/openid-configuration /.well-known/openid-configuration/ /openid/v1/jwks
    /openid/v1/jwks/
system:volume-scheduler:
  bound: [user system:kube-scheduler]
  rules:
  - read patch update on persistentvolumes
  - read on storageclasses in storage.k8s.io
  - read patch update on persistentvolumeclaims
view:
  part of: edit
  aggregated: true
kube-public/system:controller:bootstrap-signer:
  bound: [account kube-system/bootstrap-signer]
  rules:
  - read on configmaps
  - update on configmaps named cluster-info
  - create patch update on events in core events.k8s.io
kube-system/extension-apiserver-authentication-reader:
  bound: [user system:kube-controller-manager, user system:kube-scheduler]
  binding: system::extension-apiserver-authentication-reader
  rules:
  - read on configmaps named extension-apiserver-authentication
kube-system/system::leader-locking-kube-controller-manager:
  bound: [user system:kube-controller-manager, account kube-system/kube-controller-manager, account kube-system/leader-election-controller]
  rules:
  - watch on configmaps
  - get update on configmaps named kube-controller-manager
  - read create update on leases in coordination.k8s.io
  - read create update on leasecandidates in coordination.k8s.io
kube-system/system::leader-locking-kube-scheduler:
  bound: [user system:kube-scheduler, account kube-system/kube-scheduler]
  rules:
  - watch on configmaps
  - get update on configmaps named kube-scheduler
  - read create update on leases in coordination.k8s.io
  - read create update on leasecandidates in coordination.k8s.io
kube-system/system:controller:bootstrap-signer:
  bound: [account kube-system/bootstrap-signer]
  rules:
  - read on secrets
kube-system/system:controller:cloud-provider:
  bound: [account kube-system/cloud-provider]
  rules:
  - read create on configmaps
kube-system/system:controller:token-cleaner:
  bound: [account kube-system/token-cleaner]
  rules:
  - read delete on secrets
  - create patch update on events in core events.k8s.io

# Of upstream's controllers that Kubeling lacks, so that upstream's controller manager can be swapped in.
# The others are in controller_roles.yaml.
system:controller:attachdetach-controller:
  bound: [account kube-system/attachdetach-controller]
  rules:
  - list watch on persistentvolumeclaims persistentvolumes
  - read on nodes
  - patch update on nodes/status
  - list watch on pods
  - create patch update on events in core events.k8s.io
  - read create delete on volumeattachments in storage.k8s.io
  - read on csidrivers in storage.k8s.io
  - read on csinodes in storage.k8s.io
system:controller:expand-controller:
  bound: [account kube-system/expand-controller]
  rules:
  - read patch update on persistentvolumes
  - patch update on persistentvolumeclaims/status
  - read on persistentvolumeclaims
  - create patch update on events in core events.k8s.io
  - get on services
system:controller:legacy-service-account-token-cleaner:
  bound: [account kube-system/legacy-service-account-token-cleaner]
  rules:
  - get on configmaps named kube-apiserver-legacy-service-account-token-tracking
  - delete patch on secrets
system:controller:resource-claim-controller:
  bound: [account kube-system/resource-claim-controller]
  rules:
  - read on pods
  - update on pods/finalizers
  - read create delete on resourceclaims in resource.k8s.io
  - patch update on resourceclaims resourceclaims/status in resource.k8s.io
  - patch update on pods/status
  - create patch update on events in core events.k8s.io
system:controller:route-controller:
  bound: [account kube-system/route-controller]
  rules:
  - list watch on nodes
  - patch on nodes/status
  - create patch update on events in core events.k8s.io
system:controller:selinux-warning-controller:
  bound: [account kube-system/selinux-warning-controller]
  rules:
  - create patch update on events in core events.k8s.io
  - read on persistentvolumes
  - read on persistentvolumeclaims
  - read on pods
  - read on csidrivers in storage.k8s.io
system:controller:service-cidrs-controller:
  bound: [account kube-system/service-cidrs-controller]
  rules:
  - read patch update on servicecidrs in networking.k8s.io
  - patch update on servicecidrs/finalizers in networking.k8s.io
  - patch update on servicecidrs/status in networking.k8s.io
  - read on ipaddresses in networking.k8s.io
  - create patch update on events in core events.k8s.io
system:controller:service-controller:
  bound: [account kube-system/service-controller]
  rules:
  - read on services
  - patch update on services/status
  - list watch on nodes
  - create patch update on events in core events.k8s.io
system:controller:ttl-controller:
  bound: [account kube-system/ttl-controller]
  rules:
  - list patch update watch on nodes
  - create patch update on events in core events.k8s.io
system:controller:validatingadmissionpolicy-status-controller:
  bound: [account kube-system/validatingadmissionpolicy-status-controller]
  rules:
  - read on validatingadmissionpolicies in admissionregistration.k8s.io
  - get patch update on validatingadmissionpolicies/status in admissionregistration.k8s.io
  - create patch update on events in core events.k8s.io
system:controller:volumeattributesclass-protection-controller:
  bound: [account kube-system/volumeattributesclass-protection-controller]
  rules:
  - read on persistentvolumeclaims
  - read on persistentvolumes
  - read update on volumeattributesclasses in storage.k8s.io
  - create patch update on events in core events.k8s.io

# By this account the controller manager gives a --controller-file the rights that it declares.
kubeling:controller-installer:
  bound: [account kube-system/controller-installer]
  rules:
  - bind create escalate patch on clusterroles in rbac.authorization.k8s.io
  - create patch on clusterrolebindings in rbac.authorization.k8s.io
