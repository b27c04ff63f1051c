/** What the plan says of Auto Scaling groups, their launch templates and their AMIs. */
import { describe, expect, it } from 'vitest';
import { checkGroups } from '../../../lambdas/plan/checks/groups.ts';
import { NEW } from '../core/clusters.ts';
import { blocker, checking, overridable } from './findings.ts';

const TAG = { Key: 'replank:cluster', Value: 'production', PropagateAtLaunch: true };
const GROUP = { name: 'workers', refreshing: false, tags: [TAG], template: { id: 'lt-1', version: '3' } };
const SOURCE = {
  name: 'blue',
  groupName: 'workers',
  templateTag: 'production',
  givesTag: false,
  currentAmi: 'ami-old',
  ami: 'ami-new',
  changes: true,
  amiAvailable: true,
  amiTrusted: true,
};
const NO_AMI = { ami: undefined, changes: false, amiAvailable: false };

/** The pool "blue", which is the group "workers" with one old node, on its way to a new AMI. */
function found({ group = {}, source = {}, node = {}, others = [] as object[] } = {}) {
  const own = { ...GROUP, ...group };
  return checking(checkGroups)({
    groups: [own, ...others],
    sources: [{ ...SOURCE, group: own, ...source }],
    nodes: [{ name: 'w1', needsUpgrade: true, instance: { group: 'workers', imageId: 'ami-old' }, ...node }],
  });
}

describe('an Auto Scaling group', () => {
  it('is fine if it and its launch template are tagged, and an AMI is named for the target', () => {
    expect(found()).toEqual([]);
  });

  it('blocks if it has a warm pool, whose instances would keep the old AMI', () => {
    expect(found({ group: { hasWarmPool: true } })).toEqual([
      overridable('warm-pool:workers', ['warm pool', 'ami-old'], 'delete-warm-pool'),
    ]);
    expect(found({ group: { hasWarmPool: true }, node: { needsUpgrade: false }, source: NO_AMI })).toEqual([]);
  });

  it('blocks while an instance refresh is under way', () => {
    expect(found({ group: { refreshing: true } })).toEqual([
      blocker('instance-refresh:workers', ['instance refresh', 'without draining'], ['Wait', 'cancel']),
    ]);
  });

  it.each([
    ['has no tag', []],
    ["has another cluster's tag", [{ ...TAG, Value: 'staging' }]],
    ['does not pass its tag on to instances', [{ ...TAG, PropagateAtLaunch: false }]],
  ])('blocks if it %s', (_, tags) => {
    expect(found({ group: { tags } })).toEqual([
      blocker('group-not-tagged:workers', 'may not act on', 'replank:cluster=production, propagated at launch'),
    ]);
  });

  it('blocks if it has no single launch template', () => {
    const source = { currentAmi: undefined, templateTag: undefined };
    expect(found({ group: { template: undefined }, source })).toEqual([
      blocker('group-without-template:blue', '"workers" uses a launch configuration', [
        'one launch template',
        'in place',
      ]),
    ]);
  });
});

describe('a launch template', () => {
  it.each([
    ['has no tag', { templateTag: undefined }, 'neither launch from the launch template of workers'],
    ["has another cluster's tag", { templateTag: 'staging' }, 'neither launch from the launch template of workers'],
    ['tags the instances itself', { givesTag: true }, 'of workers gives instances the tag replank:cluster'],
  ])('blocks if it %s', (_, source, message) => {
    expect(found({ source })).toEqual([
      blocker('group-not-tagged:lt-1', message, ['template itself replank:cluster=production', 'tag specifications']),
    ]);
  });

  it('blocks if it takes its AMI from a parameter, unless the request names a version of it', () => {
    const currentAmi = 'resolve:ssm:/amis/workers';
    expect(found({ source: { currentAmi } })).toEqual([blocker('ami-from-parameter:blue', currentAmi, "the AMI's id")]);
    expect(found({ source: { currentAmi, version: '4' } })).toEqual([]);
  });

  const batch = (id: string, version: string) => [{ ...GROUP, name: 'batch', template: { id, version } }];

  it('blocks if it is to get a new version, and another group follows its latest', () => {
    expect(found({ others: batch('lt-1', '$Latest') })).toEqual([
      overridable(
        'template-shared:blue',
        'batch follows $Latest',
        'Set batch to a launch template version by its number',
      ),
    ]);
  });

  it.each([
    ['another group uses it by a version number', { others: batch('lt-1', '3') }],
    ['another group follows the latest of another template', { others: batch('lt-2', '$Latest') }],
    ['only its own group follows its latest', { group: { template: { id: 'lt-1', version: '$Latest' } } }],
    ['it is shared and has the AMI already', { others: batch('lt-1', '$Latest'), source: { changes: false } }],
    ['it is shared and the request names a version', { others: batch('lt-1', '$Latest'), source: { version: '4' } }],
  ])('is fine if %s', (_, change) => expect(found(change)).toEqual([]));
});

describe('the AMI', () => {
  it('blocks if none is named, and the group would launch the old one again', () => {
    expect(found({ source: NO_AMI })).toEqual([
      overridable('ami-not-named:blue', [`No AMI is named for ${NEW}`, 'ami-old'], ['"amis"', 'user data']),
    ]);
  });

  it('need not be named if the group has been given another, or its nodes are at the target', () => {
    expect(found({ source: { ...NO_AMI, currentAmi: 'ami-new' } })).toEqual([]);
    expect(found({ source: NO_AMI, node: { needsUpgrade: false } })).toEqual([]);
  });

  it.each([
    ['the account cannot see it', {}, 'ami-new is not available'],
    [
      'it is in a version of the template that does not exist',
      { ami: undefined, version: '9' },
      'Version 9 of the launch template',
    ],
  ])('blocks if %s', (_, source, message) => {
    expect(found({ source: { amiAvailable: false, ...source } })).toEqual([
      blocker('ami-unavailable:blue', [message, 'account and region'], 'share the AMI'),
    ]);
  });

  it('blocks if the request names one of an unknown account', () => {
    expect(found({ source: { amiTrusted: false } })).toEqual([
      blocker('ami-untrusted:blue', 'ami-new belongs neither to this account', ['"amis"', 'deploy']),
    ]);
  });
});
