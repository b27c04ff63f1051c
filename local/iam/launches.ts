/** The permissions needed to launch an instance, or to give an Auto Scaling group a launch template. */
import type { Need } from './policy.ts';

export type Tags = Record<string, string>;

export const tagKeys = (prefix: string, tags: Tags = {}) =>
  Object.fromEntries(Object.entries(tags).map(([key, value]) => [`${prefix}/${key}`, value]));

export interface Launch {
  template?: { id: string; tags?: Tags };
  /** The ARN of the role in the instance's profile. */
  role?: string;
  /** The tags that the instance is launched with. */
  tags: Tags;
  isSpot: boolean;
}

/** The resource types that a launch uses, besides the launch template, the instance and the AMI. */
const PARTS = ['subnet', 'security-group', 'network-interface', 'volume', 'key-pair'];

export function needsToLaunch({ region, account }: { region: string; account: string }, launch: Launch): Need[] {
  const { template, role, tags, isSpot } = launch;
  const arn = (resource: string, owner = account) => `arn:aws:ec2:${region}:${owner}:${resource}`;
  const fromTemplate = { 'ec2:LaunchTemplate': template && arn(`launch-template/${template.id}`) };
  const run = (resource: string, context: Need['context']) => ({ action: 'ec2:RunInstances', resource, context });
  const requested = tagKeys('aws:RequestTag', tags);
  const tagging = { ...requested, 'ec2:CreateAction': 'RunInstances' };
  return [
    run(arn('instance/*'), { ...fromTemplate, ...requested }),
    run(arn('image/*', ''), fromTemplate),
    ...PARTS.map((part) => run(arn(`${part}/*`), fromTemplate)),
    ...(isSpot ? [run(arn('spot-instances-request/*'), {})] : []),
    ...(template
      ? [run(arn(`launch-template/${template.id}`), { ...fromTemplate, ...tagKeys('aws:ResourceTag', template.tags) })]
      : []),
    ...(Object.keys(tags).length > 0
      ? [{ action: 'ec2:CreateTags', resource: arn('instance/*'), context: tagging }]
      : []),
    ...(role
      ? [{ action: 'iam:PassRole', resource: role, context: { 'iam:PassedToService': 'ec2.amazonaws.com' } }]
      : []),
  ];
}
