/** What a node reports of one start of the components in its sandbox. */
import * as z from 'zod';
import { Component } from '../kubeadm/components.ts';

const fact = <const Name extends string, Shape extends z.ZodRawShape>(name: Name, shape: Shape) =>
  z.object({ fact: z.literal(name), ...shape });

const Fact = z.discriminatedUnion('fact', [
  /** `stalled`: still not ready when its time was up. `not-run`: the sandbox could not execute the program. */
  fact('component', {
    component: Component,
    state: z.enum(['ready', 'exited', 'stalled', 'killed', 'not-run']),
    error: z.string(),
  }),
  /** The API server's EncryptionConfiguration, if it has one. */
  fact('encryption', { digest: z.string(), usesKms: z.boolean() }),
  fact('keys', { count: z.int(), prefix: z.string() }),
  /** The keys of one resource. `examples` are the first 20 of the `affected` objects, as NAME or NAMESPACE/NAME. */
  fact('collection', {
    collection: z.string(),
    keys: z.int(),
    state: z.enum(['read', 'failed', 'not-served']),
    error: z.string(),
    affected: z.int(),
    examples: z.array(z.string()),
  }),
  /** A rejection of, or a warning about, the pod template of NAMESPACE/KIND/NAME. */
  fact('template', { workload: z.string(), isRejected: z.boolean(), text: z.string() }),
  /** Reported only for the workloads that the node was asked about. */
  fact('accepted', { workload: z.string() }),
  /** Every pod template has been tried. */
  fact('templates', { count: z.int(), hasEveryWarning: z.boolean() }),
]);
export type Fact<Name = string> = Extract<z.infer<typeof Fact>, { fact: Name }>;

/**
 * `seconds` is how long the node took. `failure` says why the rehearsal ended early, and is empty otherwise. The facts up to
 * that point still hold.
 */
export const RehearsalReport = z.object({ seconds: z.number().optional(), failure: z.string(), facts: z.array(Fact) });
export type RehearsalReport = z.infer<typeof RehearsalReport>;

export const factsOf = <Name extends Fact['fact']>(report: RehearsalReport | undefined, name: Name) =>
  (report?.facts ?? []).filter((each): each is Fact<Name> => each.fact === name);
