set -e
config=$KUBE_DATA_DIR/rackhand-certs.yaml
rm -f "$config"
(umask 077 && printf '%s\n' "$KUBE_INIT_CONFIG" >"$config")
unset KUBE_INIT_CONFIG
status=0
kubeadm init phase upload-certs --upload-certs --skip-certificate-key-print --config "$config" || status=$?
rm -f "$config"
exit "$status"
