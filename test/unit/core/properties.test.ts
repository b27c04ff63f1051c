import fc from 'fast-check';
import { describe, expect, it } from 'vitest';
import { type Member, whyNotStop } from '../../../core/policy/quorum.ts';
import { checkTarget, checkVersionSkew } from '../../../core/policy/skew.ts';
import { SEEDED } from './clusters.ts';

describe('whatever the members of etcd', () => {
  const anyStop = fc
    .tuple(
      fc.array(fc.record({ healthy: fc.boolean(), learner: fc.nat(4).map((draw) => draw === 0) }), {
        minLength: 1,
        maxLength: 7,
      }),
      fc.nat(),
    )
    .map(([drawn, pick]) => {
      const members = drawn.map((member, index): Member => ({ ...member, id: `${index}`, name: `cp${index}` }));
      return { members, id: `${pick % members.length}` };
    });

  it('a stop that is allowed never costs three or more voters their quorum', () => {
    const property = fc.property(anyStop, fc.constantFrom('forward', 'back'), ({ members, id }, direction) => {
      const voters = members.filter(({ learner }) => !learner);
      const hasQuorum = (up: Member[]) => up.filter(({ healthy }) => healthy).length * 2 > voters.length;
      fc.pre(voters.length >= 3 && hasQuorum(voters) && whyNotStop(id, { members }, direction) === undefined);
      return hasQuorum(voters.filter((member) => member.id !== id));
    });
    fc.assert(property, SEEDED);
  });

  it('one that is down may always go back, and none goes forwards while any is down', () => {
    const property = fc.property(anyStop, ({ members, id }) => {
      if (!members[Number(id)]?.healthy) expect(whyNotStop(id, { members }, 'back')).toBeUndefined();
      expect(whyNotStop(id, { members }, 'forward') === undefined).toBe(members.every(({ healthy }) => healthy));
    });
    fc.assert(property, SEEDED);
  });
});

it('a target is free of blockers exactly when the skew policy holds for every component once it is reached', () => {
  const anyRunning = fc.record({
    component: fc.constantFrom('kube-apiserver', 'kube-controller-manager', 'kube-scheduler', 'kubelet', 'kube-proxy'),
    behind: fc.integer({ min: -1, max: 4 }),
  });
  const property = fc.property(
    fc.integer({ min: 32, max: 40 }),
    fc.array(anyRunning, { minLength: 1, maxLength: 3 }),
    (minor, all) => {
      const running = all.map(({ component, behind }) => ({
        component,
        subject: 'node',
        version: `v1.${minor - behind}.0`,
      }));
      const holds = all.every(
        ({ component, behind }) => behind >= 0 && behind <= (['kubelet', 'kube-proxy'].includes(component) ? 3 : 1),
      );
      const to = `v1.${minor}.3`;
      expect(
        [...checkTarget(to, running), ...checkVersionSkew(to, running)].every(({ severity }) => severity === 'warning'),
      ).toBe(holds);
    },
  );
  fc.assert(property, SEEDED);
});
