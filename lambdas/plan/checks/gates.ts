import { type Finding, finding } from '../../../core/api/findings.ts';
import type { Survey } from '../facts/cluster-facts.ts';

/** A gate that is red now would stop the run after its first node. */
export function* checkGates({ redGates, sickSystemPods }: Survey): Iterable<Finding> {
  for (const { subject, message } of redGates) {
    yield finding(
      'gate-red',
      subject,
      `A health gate is red: ${message}.`,
      'Put that right, or take it out of "gates" in clusters.yaml.',
    );
  }
  for (const { subject, message } of sickSystemPods) {
    yield finding(
      'system-pod-unhealthy',
      subject,
      `${message}.`,
      "Repair it. With an override, the gates ignore its owner's pods.",
    );
  }
}
