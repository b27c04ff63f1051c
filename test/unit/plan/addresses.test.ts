import { expect, it } from 'vitest';
import { checkIpv4 } from '../../../lambdas/plan/checks/addresses.ts';
import { blocker, checking } from './findings.ts';

const instance = { id: 'i-1', address: '10.0.0.1', addresses: ['10.0.0.1', 'fd00::1'] };
const found = (replaced: boolean, advertiseAddress: string, target: string) =>
  checking(checkIpv4)({
    controlPlane: [{ name: 'cp1', instance, replaced, nodeConfig: { advertiseAddress } }],
    apiTargetGroups: ['api'],
    targets: [{ group: 'api', id: target }],
  });

it.each([
  ['advertises', 'fd00::1', 'i-1'],
  ['is registered by', '10.0.0.1', 'fd00::1'],
])('a control-plane node that %s an IPv6 address can be upgraded in place, but not replaced', (_, ...addresses) => {
  expect(found(true, ...addresses)).toEqual([blocker('ipv4-required:cp1', 'fd00::1', 'in-place')]);
  expect(found(false, ...addresses)).toEqual([]);
});

it('a dual-stack node that is reached by IPv4 can be replaced', () => {
  expect(found(true, '10.0.0.1', '10.0.0.1')).toEqual([]);
});
