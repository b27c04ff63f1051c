import { type Finding, finding } from '../../../core/api/findings.ts';
import type { RequestFacts } from '../facts/cluster-facts.ts';

/** A health gate that fails now would stop the run after its first node. */
export function* checkGates({ failingGates, unhealthySystemPods }: RequestFacts): Iterable<Finding> {
  for (const { subject, message } of failingGates) {
    yield finding(
      'gate-red',
      subject,
      `A health gate is red: ${message}.`,
      `Fix ${subject}, or take it out of "gates" in clusters.yaml.`,
    );
  }
  for (const { subject, message } of unhealthySystemPods) {
    yield finding(
      'system-pod-unhealthy',
      subject,
      `${message}.`,
      "Repair the pod. With an override, the health gates ignore its owner's pods.",
    );
  }
}
