/** Which cluster a command is about: one that the clusters file names, or that of a kubeconfig. */
import { Refused } from '../core/run/errors.ts';
import type { Options } from './invocation.ts';

export type ClusterCommand<O> = (name: string, options: O) => Promise<number>;

export const namesKubeconfig = ({ kubeconfig, context }: Options) => kubeconfig !== undefined || context !== undefined;

/** For a command about many clusters, which only the clusters file can list. */
export function refuseKubeconfig(options: Options) {
  if (options.ssh || namesKubeconfig(options))
    throw new Refused(
      'This command takes its clusters from the clusters file. Leave --kubeconfig, --context and --ssh out.',
    );
}

/** With `reachesNodes`, a command over ssh first checks that ssh works. */
export const onCluster =
  <O extends Options>(run: ClusterCommand<O>, { reachesNodes = true } = {}) =>
  async (name: string | undefined, options: O) => {
    if (options.ssh) {
      // Imported only now, so that other commands do not load client-node.
      const sshCluster = await (await import('./kubeconfig/over-ssh.ts')).clusterOverSsh(options, reachesNodes);
      // A run's messages name the cluster in their commands, so those have to work with --ssh added.
      if (name !== undefined && name !== sshCluster.entry.name)
        throw new Refused(
          `--ssh leads to "${sshCluster.entry.name}", and not to "${name}". Give --context, or leave the name or --ssh out.`,
        );
      return run(sshCluster.entry.name, { ...options, local: true, sshCluster });
    }
    if (name !== undefined && namesKubeconfig(options))
      throw new Refused(
        `Name the cluster "${name}" of the clusters file, or give --kubeconfig or --ssh, and not both.`,
      );
    if (options.binaries !== undefined)
      throw new Refused('--binaries is for --ssh. A cluster in the clusters file has the setting "binaries".');
    if (namesKubeconfig(options)) throw new Refused('With a kubeconfig alone, replank can only plan. Add --ssh.');
    if (name === undefined)
      throw new Refused(
        "error: missing required argument 'cluster'. Name a cluster of the clusters file, or give --kubeconfig or --ssh.",
      );
    return run(name, options);
  };
