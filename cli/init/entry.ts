import { stringify } from 'yaml';
import type { Discovery } from './discovery.ts';

/** A value for the entry, with a remark if the value is a guess that the user should check. */
export interface Choice {
  value: string;
  remark?: string;
}

/** YAML parsers disagree on which characters end a line, so a comment is limited to printable ASCII. */
const comment = (text: string) => `# ${text.replace(/[^ -~]/g, '?').slice(0, 300)}`;

/** A new cluster's entry: as data, and as lines of YAML with the optional keys commented out. */
export function newEntry(name: string, account: Choice, region: Choice, { source, uid, addresses }: Discovery) {
  const data = { account: account.value, region: region.value, kubeconfigSecret: `replank/${name}`, uid };
  const remarked = (line: string, { remark }: Choice) => (remark ? `${line} ${comment(remark)}` : line);
  const body = [
    ...(source ? [comment(`From ${source}`)] : []),
    remarked(`account: "${data.account}"`, account),
    remarked(`region: ${data.region}`, region),
    `kubeconfigSecret: ${data.kubeconfigSecret} # the secret in Secrets Manager that holds replank's kubeconfig`,
    uid
      ? `uid: "${uid}" # of the namespace kube-system, which identifies this cluster`
      : "# uid: 00000000-0000-0000-0000-000000000000 # kubectl get namespace kube-system -o jsonpath='{.metadata.uid}'",
    '# profile: default # the AWS profile with which the CLI reaches the account',
    "# labels: { env: production } # what --selector and a fleet's waves choose by",
    '# relay: # for a private endpoint: a function in its VPC',
    '#   endpoint: https://api.example.internal:6443',
    '#   subnets: [subnet-0123456789abcdef0]',
    '#   securityGroups: [sg-0123456789abcdef0]',
    '# targetGroups: # in front of the API servers',
    `#   - arn:aws:elasticloadbalancing:${data.region}:${data.account}:targetgroup/NAME/ID`,
    '# leaveBalancerBy: forwarding # or deregistering, which takes minutes for each node',
    '# pools: # workers that are in no pool are upgraded in place',
    '#   workers:',
    `#     autoScalingGroup: ${name}-workers`,
    `#     instanceRole: ${name}-node`,
    '#     amis: { v1.34: ami-0123456789abcdef0 } # or resolve:ssm:/PARAMETER, or launch-template',
    '# controlPlane: { strategy: in-place } # or replace, with instanceRole and amis',
    '# gates: { alarms: [], workloads: [], soakSeconds: 0 } # what must be healthy between nodes',
    '# surgeSingleReplicas: false # whether a drain may give a Deployment of one pod a second',
    "# etcdImageTags: { v1.34.3: 3.5.32-0 } # in place of kubeadm's own",
    "# etcdPatchImageTags: [3.5.33-0] # for the hop before etcd's next minor",
    '# binaries: https://dl.k8s.io/release/{version}/bin/linux/{arch}/{name} # or a mirror',
    "# patchesDirectory: /etc/kubernetes/patches # kubeadm's patches on the nodes",
    "# rehearse: true # whether the target is first started on a copy of the cluster's data",
    "# allowConfigurationChanges: false # whether a request may change kubeadm's configuration",
    '# imageRepositories: [registry.k8s.io] # those that such a request may choose',
    '# approval: { required: false, validFor: 3d } # whether a run waits for `replank approve`',
    '# maintenance: { timeZone: UTC, windows: [{ cron: "0 2 * * SAT", duration: 4h }], freezes: [] }',
    '# channel: { to: patch, cron: "0 9 * * MON" } # an upgrade that is requested on a schedule',
    '# hooks: [{ name: smoke-test, at: after-control-plane, lambda: smoke-test, timeout: 10m }]',
    '# overrides: [{ id: "foreign-nodes:karpenter", reason: Karpenter replaces them, expires: 2030-01-01 }]',
    '# backupSchedule: { cron: "0 3 * * *" } # when etcd is backed up',
    '# onFailure: roll-back # or park, which leaves finished nodes upgraded',
    '# backupRetentionDays: 30 # for snapshots and backups',
    '# timeouts: { componentSeconds: 240, drainSeconds: 900, healthSeconds: 300, joinSeconds: 900 }',
    '# local: # for --local, which runs replank on this machine',
    `#   kubeconfig: ${name}.kubeconfig`,
    '#   nodeCommand: [ssh, -o, BatchMode=yes, -R, "{port}:127.0.0.1:{port}", "admin@{address}", sudo]',
    `#   addresses: [${addresses.map((each) => JSON.stringify(each)).join(', ')}]`,
  ];
  const key = stringify(name, { version: '1.1' }).trim();
  return { name, data, lines: (indent: string) => [`${key}:`, ...body.map((line) => indent + line)] };
}
export type NewEntry = ReturnType<typeof newEntry>;
