# shellcheck shell=bash
# Prints which program of an etcd image restores a snapshot. Kubernetes' own images up to 3.5.21-0 have no etcdutl, and
# from 3.6 on etcdctl cannot restore.
restorer_in() { if [[ $1 =~ image\"?:\ *[\"\']?[^[:space:]]*:v?3\.[45]\. ]]; then echo etcdctl; else echo etcdutl; fi; }
