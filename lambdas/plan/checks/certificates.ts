import { type Finding, finding, listNames } from '../../../core/api/findings.ts';
import { asksForChange } from '../../../core/api/scope.ts';
import { daysLeft } from '../../../core/kubeadm/certificates.ts';
import { COMPONENTS } from '../../../core/kubeadm/components.ts';
import type { ManifestFacts } from '../facts/rendered-manifests.ts';

const WARNING_DAYS = 90;

function expiring(node: string, { file, expiresAt }: { file: string; expiresAt: string }, remedy: string) {
  const days = daysLeft({ expiresAt });
  if (days >= WARNING_DAYS) return [];
  const message = `${file} ${days < 0 ? 'expired' : 'expires'} on ${expiresAt.slice(0, 10)}.`;
  return [finding(days < 0 ? 'certificate-expired' : 'certificate-expiring', node, message, remedy)];
}

/** Reports the certificates that expire soon, and whether the run renews them. */
export function* checkCertificates({ controlPlane, isSelfHosted, intent }: ManifestFacts): Iterable<Finding> {
  for (const { name, certificates, next, reissue } of controlPlane) {
    const all = COMPONENTS.flatMap((component) =>
      certificates.credentials[component].map((each) => ({ ...each, component })),
    );
    // A kubelet rotates its other certificates, but not one that is embedded, and does not start once that has expired.
    for (const embedded of certificates.kubelet.filter(({ file }) => file.endsWith('.conf')))
      yield* expiring(
        name,
        embedded,
        'Point its client-certificate and client-key at /var/lib/kubelet/pki/kubelet-client-current.pem, or make it anew with `kubeadm kubeconfig user`.',
      );
    for (const { authority, component, ...certificate } of all) {
      yield* expiring(name, authority, 'Rotate the certificate authority, which replank does not do.');
      if (authority.hasKey && daysLeft(certificate) < WARNING_DAYS) {
        const otherwise =
          isSelfHosted && component !== 'etcd'
            ? `Renew it with \`kubeadm certs renew\`: a run does so only when it changes the DaemonSet of ${component}.`
            : 'Renew it with `replank renew-certificates`. An upgrade does so too.';
        const remedy =
          next[component] && asksForChange(intent)
            ? `None: this run renews the certificates of ${component}.`
            : otherwise;
        const message = `${certificate.file} ${daysLeft(certificate) < 0 ? 'expired on' : 'is valid until'} ${certificate.expiresAt.slice(0, 10)}.`;
        yield finding('certificate-expiring', name, message, remedy);
      }
      if (authority.hasKey) continue;
      yield* expiring(name, certificate, 'Renew it with your certificate authority.');
      const signed = listNames(
        all.flatMap((each) => (each.authority.file === authority.file && !each.authority.hasKey ? each.file : [])),
        10,
      );
      yield finding(
        'ca-key-missing',
        name,
        `${authority.file} has no key on the node or is not the issuer, so replank will not renew ${signed}.`,
        'Renew them with your certificate authority, or put the key back.',
      );
    }
    if (reissue && !all.find(({ file }) => file.endsWith('/apiserver.crt'))?.authority.hasKey) {
      yield finding(
        'certificate-cannot-be-issued',
        name,
        `The request gives the API server's certificate other names, and ${name} has no CA key to sign it with.`,
        'Issue it with your certificate authority first.',
      );
    }
    for (const lost of reissue?.lost ?? []) {
      const message = `The API server's certificate would lose the name ${lost}, and no client that uses that name could connect.`;
      yield finding(
        'certificate-names-lost',
        lost,
        message,
        "Add the name to the request's certSANs, or check that nothing uses it, including replank's own kubeconfig.",
      );
    }
  }
}
