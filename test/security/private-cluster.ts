import { afterAll, vi } from 'vitest';
import { stringify } from 'yaml';
import type { ClusterSettings } from '../../core/api/cluster-settings.ts';
import type { Agent } from '../../local/services/run-command.ts';
import { RELAY } from '../../local/simulator/private-endpoint.ts';
import { SIMULATED } from '../../local/simulator/shape.ts';
import { startTrials } from '../sweep/trial.ts';
import { commandLine } from '../unit/cli/command-line.ts';
import { scratchFolder } from '../unit/scratch-folder.ts';
import { Recording } from './recording.ts';

/** For a test file: a simulated cluster whose API only its relay reaches, with all that the stack says on record. */
export async function startPrivateCluster(deployed: Partial<ClusterSettings> = {}, deployment = undefined) {
  const recording = new Recording();
  const agent: { meddle?: (faithful: Agent) => Agent } = {};
  const trials = await startTrials({
    deployed: { relay: RELAY, ...deployed },
    deployment,
    gateway: recording.gateway,
    settled: async () => {},
    agent: (faithful) => (instanceId, command) => (agent.meddle?.(faithful) ?? faithful)(instanceId, command),
  });
  recording.listenTo(trials.simulation);
  afterAll(() => trials.simulation.close());

  const folder = scratchFolder();
  const { name, account, region, settings } = SIMULATED;
  /** Runs a command line against the stack, as its owner or with other credentials. */
  function replank(words: string[], { accessKeyId, secretAccessKey } = trials.simulation.config.credentials) {
    vi.stubEnv('AWS_ENDPOINT_URL', trials.simulation.config.endpoint);
    vi.stubEnv('AWS_ACCESS_KEY_ID', accessKeyId);
    vi.stubEnv('AWS_SECRET_ACCESS_KEY', secretAccessKey);
    const file = folder.write(
      'clusters.yaml',
      stringify({ clusters: { [name]: { account, region, kubeconfigSecret: settings.kubeconfigSecret } } }),
    );
    return commandLine(...words, '--clusters', file);
  }
  return { ...trials, recording, agent, folder, replank };
}
