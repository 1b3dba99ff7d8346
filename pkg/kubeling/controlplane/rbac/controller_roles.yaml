# Written by hack/update-controller-roles from each controller's `rules`. Do not edit.
# By service account in kube-system: the rules of its ClusterRole, `system:controller:ACCOUNT`.

certificate-controller:
- read delete on certificatesigningrequests in certificates.k8s.io
- update on certificatesigningrequests/approval certificatesigningrequests/status in certificates.k8s.io
- approve on signers in certificates.k8s.io named kubernetes.io/kube-apiserver-client-kubelet
- create on subjectaccessreviews in authorization.k8s.io
- create patch update on events in core events.k8s.io
- sign on signers in certificates.k8s.io named kubernetes.io/kube-apiserver-client kubernetes.io/kube-apiserver-client-kubelet
  kubernetes.io/kubelet-serving kubernetes.io/legacy-unknown
clusterrole-aggregation-controller:
- read escalate patch update on clusterroles in rbac.authorization.k8s.io
cronjob-controller:
- read update on cronjobs in batch
- read create delete patch update on jobs in batch
- update on cronjobs/status in batch
- update on cronjobs/finalizers in batch
- delete list watch on pods
- create patch update on events in core events.k8s.io
daemon-set-controller:
- read on daemonsets in apps extensions
- update on daemonsets/status in apps extensions
- update on daemonsets/finalizers in apps extensions
- list watch on nodes
- create delete list patch watch on pods
- create on pods/binding
- read create delete patch update on controllerrevisions in apps
- create patch update on events in core events.k8s.io
deployment-controller:
- read update on deployments in apps extensions
- update on deployments/status in apps extensions
- update on deployments/finalizers in apps extensions
- read create delete patch update on replicasets in apps extensions
- read update on pods
- create patch update on events in core events.k8s.io
disruption-controller:
- read on deployments in apps extensions
- read on replicasets in apps extensions
- read on replicationcontrollers
- read on poddisruptionbudgets in policy
- read on statefulsets in apps
- update on poddisruptionbudgets/status in policy
- patch update on pods/status
- get on */scale in *
- create patch update on events in core events.k8s.io
endpoint-controller:
- read on pods services
- read create delete update on endpoints
- create on endpoints/restricted
- create patch update on events in core events.k8s.io
endpointslice-controller:
- read on nodes pods services
- update on services/finalizers
- read create delete update on endpointslices in discovery.k8s.io
- create patch update on events in core events.k8s.io
endpointslicemirroring-controller:
- read on endpoints services
- update on services/finalizers
- update on endpoints/finalizers
- read create delete update on endpointslices in discovery.k8s.io
- create patch update on events in core events.k8s.io
ephemeral-volume-controller:
- read on pods
- update on pods/finalizers
- read create on persistentvolumeclaims
- create patch update on events in core events.k8s.io
generic-garbage-collector:
- read delete patch update on * in *
- create patch update on events in core events.k8s.io
horizontal-pod-autoscaler:
- read on horizontalpodautoscalers in autoscaling
- update on horizontalpodautoscalers/status in autoscaling
- get update on */scale in *
- list watch on pods
- list watch on pods in metrics.k8s.io
- read on * in custom.metrics.k8s.io
- read on * in external.metrics.k8s.io
- create patch update on events in core events.k8s.io
job-controller:
- read patch update on jobs in batch
- update on jobs/status in batch
- update on jobs/finalizers in batch
- create delete list patch watch on pods
- create patch update on events in core events.k8s.io
namespace-controller:
- read delete on namespaces
- update on namespaces/finalize namespaces/status
- read delete deletecollection on * in *
node-controller:
- read delete patch update on nodes
- create patch update on events in core events.k8s.io
- patch update on nodes/status
- patch update on pods/status
- read delete on pods
persistent-volume-binder:
- read create delete update on persistentvolumes
- update on persistentvolumes/status
- read update on persistentvolumeclaims
- update on persistentvolumeclaims/status
- read create delete on pods
- read on storageclasses in storage.k8s.io
- list watch on nodes
- create patch update on events in core events.k8s.io
- watch on events
- get on services
pod-garbage-collector:
- delete list watch on pods
- read on nodes
- patch on pods/status
pv-protection-controller:
- read update on persistentvolumes
- create patch update on events in core events.k8s.io
pvc-protection-controller:
- read update on persistentvolumeclaims
- read on pods
- create patch update on events in core events.k8s.io
replicaset-controller:
- read update on replicasets in apps extensions
- update on replicasets/status in apps extensions
- update on replicasets/finalizers in apps extensions
- create delete list patch watch on pods
- create patch update on events in core events.k8s.io
replication-controller:
- read update on replicationcontrollers
- update on replicationcontrollers/status
- update on replicationcontrollers/finalizers
- create delete list patch watch on pods
- create patch update on events in core events.k8s.io
resourcequota-controller:
- list watch on * in *
- update on resourcequotas/status
- create patch update on events in core events.k8s.io
root-ca-cert-publisher:
- create update on configmaps
- create patch update on events in core events.k8s.io
service-account-controller:
- create on serviceaccounts
- create patch update on events in core events.k8s.io
statefulset-controller:
- list watch on pods
- read on statefulsets in apps
- update on statefulsets/status in apps
- update on statefulsets/finalizers in apps
- create delete get patch update on pods
- read create delete patch update on controllerrevisions in apps
- read create on persistentvolumeclaims
- create patch update on events in core events.k8s.io
- delete update on persistentvolumeclaims
- update on pods/finalizers
ttl-after-finished-controller:
- read delete on jobs in batch
- create patch update on events in core events.k8s.io
