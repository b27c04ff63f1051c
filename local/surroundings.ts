import { readFile } from 'node:fs/promises';
import type { RequestListener } from 'node:http';
import type { EC2ClientConfig } from '@aws-sdk/client-ec2';
import type { Local } from '../cdk/clusters-file.ts';
import { commandAgent } from './agent.ts';
import { cloudFor } from './cloud/choice.ts';
import type { Agent } from './services/run-command.ts';
import type { PrivateEndpoint } from './services/vpc.ts';
import type { VirtualClock } from './virtual-clock.ts';

/** Everything that a local stack acts on: a real cluster, or the simulated one. */
export interface Surroundings {
  agent(stack: { config: EC2ClientConfig; uploadPort: number }): Agent;
  /** Answers for EC2, Auto Scaling and Elastic Load Balancing. */
  cloud: RequestListener;
  kubeconfig(cluster: string): Promise<string>;
  uploadAddress: string;
  /** Further secrets in Secrets Manager, by name. */
  secrets?: Map<string, string>;
  /** A cluster's settings, as if they had been deployed again. */
  settings?(cluster: string): object;
  /** Says false of a call that is throttled. */
  admits?(action: string): boolean;
  /** With a clock of its own, the stack keeps its table in memory. */
  clock?: VirtualClock;
  privateEndpoint?: PrivateEndpoint;
  /** Puts something between the functions and the stack's endpoint, and returns the URL to use instead. */
  gateway?(url: string): Promise<string>;
}

export const realSurroundings = (cluster: string, local: Local, kubeconfigFile: string): Surroundings => ({
  agent: ({ config, uploadPort }) => commandAgent(local, config, uploadPort),
  cloud: cloudFor(cluster, local),
  kubeconfig: () => readFile(kubeconfigFile, 'utf8'),
  uploadAddress: local.uploadAddress,
});
