/** Watches a simulated cluster for a control-plane instance that replank got terminated, and for an API that stays down. */
import type { Machine } from '../../../local/simulator/machine.ts';
import { GROUPS } from '../../../local/simulator/shape.ts';
import type { World } from '../../../local/simulator/world.ts';

/** Nobody can know of a death in the moment between asking a node and resuming Auto Scaling. */
const UNKNOWABLE_SECONDS = 5;

export function watchRules(world: World) {
  const group = world.cloud.group(GROUPS.controlPlane);
  const seen = { broken: new Set<string>(), outageSeconds: 0, longestOutageSeconds: 0 };
  const downSeconds = new Map<Machine, number>();
  const misdirectedSeconds = new Map<string, number>();
  /** Those that were failing when their group's health checks came back. */
  let endangered: Machine[] = [];
  let wasSuspended = false;

  void (async () => {
    for (; !world.hasEnded; await world.clock.after(1)) {
      const running = world.controlPlane.filter((node) => node.running);
      for (const node of running) {
        const isDown = !node.isHealthy('kube-apiserver') || !world.isBalanced(node);
        downSeconds.set(node, isDown ? (downSeconds.get(node) ?? 0) + 1 : 0);
      }
      for (const { name, forwarding } of running) {
        const peer = forwarding?.unit?.peer;
        const isWrong = peer && (!peer.isHealthy('kube-apiserver') || peer.forwarding?.unit?.peer);
        misdirectedSeconds.set(name, isWrong ? (misdirectedSeconds.get(name) ?? 0) + 1 : 0);
        if ((misdirectedSeconds.get(name) ?? 0) > UNKNOWABLE_SECONDS)
          seen.broken.add(`${name} kept forwarding to ${peer?.name}, which did not serve`);
      }
      const isSuspended = group.suspended.has('HealthCheck');
      if (wasSuspended && !isSuspended)
        endangered = running.filter((node) => (downSeconds.get(node) ?? 0) > UNKNOWABLE_SECONDS);
      wasSuspended = isSuspended;
      for (const { name } of endangered.filter((node) => !node.running))
        seen.broken.add(`${name} was terminated by a process that replank had resumed`);

      seen.outageSeconds = running.some((node) => node.isHealthy('kube-apiserver')) ? 0 : seen.outageSeconds + 1;
      seen.longestOutageSeconds = Math.max(seen.longestOutageSeconds, seen.outageSeconds);
    }
  })();

  return seen;
}
