import { REGISTRY } from '../layout.ts';
import { podRangeOf } from '../network.ts';

export const MASKED_UNITS = [
  'getty.target',
  'console-getty.service',
  'haproxy.service',
  'proc-sys-fs-binfmt_misc.automount',
  'ssh.service',
  'ssh.socket',
  'dnf-makecache.timer',
  'kmod-static-nodes.service',
  'modprobe@.service',
  'systemd-sysctl.service',
  'systemd-binfmt.service',
  'systemd-modules-load.service',
  'systemd-pstore.service',
  'apt-daily.timer',
  'apt-daily-upgrade.timer',
  'dpkg-db-backup.timer',
  'e2scrub_all.timer',
  'fstrim.timer',
  'systemd-tmpfiles-clean.timer',
  'e2scrub_reap.service',
  'sys-kernel-debug.mount',
  'sys-kernel-tracing.mount',
  'sys-kernel-config.mount',
  'sys-fs-fuse-connections.mount',
  'dev-hugepages.mount',
];

/** What a machine image for kubeadm would hold, adapted to a container that lacks CAP_SYS_RESOURCE. */
export const nodeFiles = (node: {
  hostname: string;
  address: string;
  slot: number;
  pauseTag?: string;
  cgroupDriver?: 'systemd';
}) => ({
  // The lab's Run Command starts with these variables.
  '/etc/environment': '',
  '/etc/hostname': `${node.hostname}\n`,
  '/etc/hosts': `127.0.0.1 localhost\n${node.address} ${node.hostname}\n`,
  '/etc/resolv.conf': 'nameserver 127.0.0.1\n',
  '/etc/machine-id': `${crypto.randomUUID().replaceAll('-', '')}\n`,
  '/etc/containerd/config.toml': `version = 2
[plugins."io.containerd.grpc.v1.cri"]
  sandbox_image = "${REGISTRY}/pause:${node.pauseTag}"
  restrict_oom_score_adj = true
  disable_hugetlb_controller = true
  disable_apparmor = true
  cni.bin_dir = "/usr/lib/cni"
  registry.config_path = "/etc/containerd/certs.d"
  containerd.runtimes.runc.runtime_type = "io.containerd.runc.v2"
  containerd.runtimes.runc.options.SystemdCgroup = ${node.cgroupDriver === 'systemd'}
`,
  [`/etc/containerd/certs.d/${REGISTRY}/hosts.toml`]: `server = "http://${REGISTRY}"\n[host."http://${REGISTRY}"]\n`,
  '/etc/systemd/system/containerd.service.d/lab.conf': `[Service]
ExecStartPre=
ExecStartPre=/bin/mount --make-rshared /
OOMScoreAdjust=0
LimitNOFILE=4096
LimitNPROC=16384
LimitCORE=0
`,
  '/etc/systemd/system/kubelet.service': `[Unit]
After=containerd.service
StartLimitIntervalSec=0
[Service]
EnvironmentFile=-/var/lib/kubelet/kubeadm-flags.env
EnvironmentFile=-/etc/default/kubelet
ExecStart=/usr/bin/kubelet --bootstrap-kubeconfig=/etc/kubernetes/bootstrap-kubelet.conf \\
  --kubeconfig=/etc/kubernetes/kubelet.conf --config=/var/lib/kubelet/config.yaml \\
  $KUBELET_KUBEADM_ARGS $KUBELET_EXTRA_ARGS
Restart=always
RestartSec=2
[Install]
WantedBy=multi-user.target
`,
  '/etc/cni/net.d/10-lab.conflist': JSON.stringify({
    cniVersion: '1.0.0',
    name: 'lab',
    plugins: [
      { type: 'ptp', ipam: { type: 'host-local', subnet: podRangeOf(node.slot), routes: [{ dst: '0.0.0.0/0' }] } },
    ],
  }),
});
