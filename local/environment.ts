import type { RequestListener } from 'node:http';
import type { EC2ClientConfig } from '@aws-sdk/client-ec2';
import type { DeploymentOptions, Local } from '../cdk/clusters-file.ts';
import { commandAgent } from './agent.ts';
import { cloudFor } from './cloud/choice.ts';
import type { Agent } from './services/run-command.ts';
import type { PrivateEndpoint } from './services/vpc.ts';
import type { VirtualClock } from './virtual-clock.ts';

/** A Lambda function that is not the stack's own. */
export type UserFunction = (event: unknown) => Promise<unknown>;

/** Everything that a local stack acts on: a real cluster, or a simulated cluster. */
export interface Environment {
  agent(stack: { config: EC2ClientConfig; uploadPort: number }): Agent;
  /** Serves the EC2, Auto Scaling and Elastic Load Balancing APIs. */
  cloud: RequestListener;
  kubeconfig(cluster: string): Promise<string>;
  uploadAddress: string;
  /** What a clusters file has under `deployment`. */
  deployment?: DeploymentOptions;
  /** Further secrets in Secrets Manager, by name. */
  secrets?: Map<string, string>;
  /** Further Lambda functions, by name. */
  functions?: Map<string, UserFunction>;
  /** The contents of further SSM documents, by name. */
  documents?: Map<string, unknown>;
  /** Further parameters in Parameter Store, by name. */
  parameters?: Map<string, string>;
  /** Overrides a cluster's settings, as if the stack had been redeployed with them. */
  settings?(cluster: string): object;
  /** Returns false if the call is throttled. */
  admits?(action: string): boolean;
  /** On a virtual clock, the stack keeps its table in memory. */
  clock?: VirtualClock;
  privateEndpoint?: PrivateEndpoint;
  /** Starts a proxy between the functions and the stack's endpoint, and returns the proxy's URL. */
  gateway?(url: string): Promise<string>;
}

export const realEnvironment = (cluster: string, local: Local, kubeconfig: Environment['kubeconfig']): Environment => ({
  agent: ({ config, uploadPort }) => commandAgent(local, config, uploadPort),
  cloud: cloudFor(cluster, local),
  kubeconfig,
  uploadAddress: local.uploadAddress,
});
