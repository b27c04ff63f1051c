/** Nodes whose kubeadm, kubelet and kubectl belong to a package manager, from a signed repository. */
import { REGISTRY, VERSIONS } from '../layout.ts';
import { machine } from '../node/machine.ts';
import { shell } from '../probes/cluster.ts';
import { type Format, minorOf, repositoryOf } from '../supplies/packages.ts';

export const KEYRING = '/etc/apt/keyrings/kubernetes.asc';
export const APT_SOURCE = {
  line: '/etc/apt/sources.list.d/kubernetes.list',
  deb822: '/etc/apt/sources.list.d/kubernetes.sources',
};
export const DNF_SOURCE = '/etc/yum.repos.d/kubernetes.repo';

export const repositoryUrl = (version: string, format: Format) =>
  `http://${REGISTRY}/core:/stable:/${minorOf(version)}/${format}/`;

/** The repository of the node's version, once that and those of the later versions are there. */
async function prepareRepositories(node: string, format: Format) {
  const { version } = machine(node);
  for (const later of VERSIONS.slice(VERSIONS.indexOf(version))) await repositoryOf(minorOf(later), format);
  return { url: repositoryUrl(version, format), version: version.slice(1) };
}

/** Holds kubeadm and the kubelet. */
export async function installWithApt(node: string, style: keyof typeof APT_SOURCE = 'line') {
  const { url, version } = await prepareRepositories(node, 'deb');
  const source = {
    line: `deb [signed-by=${KEYRING}] ${url} /\n`,
    deb822: `Types: deb\nURIs: ${url}\nSuites: /\nSigned-By: ${KEYRING}\n`,
  };
  await shell(
    node,
    `set -e; cat > ${APT_SOURCE[style]}; rm -f /etc/apt/sources.list /etc/apt/apt.conf.d/*prox*
    mkdir -p /var/lib/dpkg/{info,updates} /var/lib/apt/lists/partial /var/cache/apt/archives/partial; touch /var/lib/dpkg/status
    curl -sf ${url}Release.key -o ${KEYRING}
    apt-get update; apt-get install -y {kubeadm,kubelet,kubectl}=${version}-1.1; apt-get clean; apt-mark hold kubeadm kubelet`,
    source[style],
  );
}

/** Excludes all three, as Kubernetes' guide does, and locks the kubelet's version too. */
export async function installWithDnf(node: string) {
  const { url, version } = await prepareRepositories(node, 'rpm');
  await shell(
    node,
    `set -e; mkdir -p /etc/yum.repos.d /etc/rpm /etc/dnf/{vars,plugins}; cat > ${DNF_SOURCE}
    echo '%_dbpath /var/lib/rpm' > /etc/rpm/macros; echo 9 > /etc/dnf/vars/releasever; touch /etc/dnf/plugins/versionlock.list
    printf '%s\\n' [main] enabled=1 locklist=/etc/dnf/plugins/versionlock.list > /etc/dnf/plugins/versionlock.conf
    printf '%s\\n' [main] enabled=0 > /etc/dnf/plugins/local.conf
dnf --assumeyes --disableexcludes=kubernetes install {kubeadm,kubelet,kubectl}-${version}; dnf versionlock add kubelet`,
    `[kubernetes]\nname=Kubernetes\nbaseurl=${url}\nenabled=1\ngpgcheck=1\ngpgkey=${url}Release.key\nexclude=kubelet kubeadm kubectl\n`,
  );
}
