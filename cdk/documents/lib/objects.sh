# shellcheck shell=bash
# The API objects that kubeadm rewrites, and their saved copies. They are handled on the node with its own admin.conf,
# so that replank's credential needs no right to write RBAC or to run pods.

# Each is namespace:kind:name. The namespace of an object that has none is ignored.
objects_of() {
  case $1 in
  configuration)
    echo kube-system:configmap:{kubeadm,kubelet}-config kube-public:configmap:cluster-info \
      kube-system:{role,rolebinding}:kubeadm:{nodes-kubeadm-config,kubelet-config} \
      kube-public:{role,rolebinding}:kubeadm:bootstrap-signer-clusterinfo \
      default:{clusterrole,clusterrolebinding}:kubeadm:get-nodes \
      default:clusterrolebinding:kubeadm:{kubelet-bootstrap,node-autoapprove-{bootstrap,certificate-rotation}}
    ;;
  kube-proxy) echo kube-system:{configmap,daemonset}:kube-proxy ;;
  coredns) echo kube-system:{configmap,deployment}:coredns kube-system:service:kube-dns default:clusterrole:system:coredns ;;
  esac
}

# An object that does not exist is saved as an empty file.
save_object() {
  local namespace kind name
  IFS=: read -r namespace kind name <<<"$1"
  kubectl get --namespace="$namespace" "$kind" "$name" --ignore-not-found --output=yaml >"$BACKUP/objects/$OBJECTS.draft/$1.yaml"
}

save_objects() {
  local objects folder=$BACKUP/objects/$OBJECTS
  [[ ! -d $folder ]] || return 0
  mkdir -p "$folder.draft"
  read -ra objects <<<"$(objects_of "$OBJECTS")"
  side_by_side save_object "${objects[@]}"
  sync "$folder.draft"/*
  mv -T "$folder.draft" "$folder"
}

restore_objects() {
  local object namespace kind name line saved
  for object in $(objects_of "$1"); do
    IFS=: read -r namespace kind name <<<"$object"
    saved=$BACKUP/objects/$1/$object.yaml
    if [[ -s $saved ]]; then
      # Without its resource version, the saved copy replaces whatever is there now.
      while IFS= read -r line; do
        [[ $line == '  resourceVersion: '* ]] || printf '%s\n' "$line"
      done <"$saved" | quietly kubectl replace --validate=false --filename=-
    elif [[ -e $saved ]]; then
      quietly kubectl delete --namespace="$namespace" "$kind" "$name" --ignore-not-found
    fi
  done
}
