import { codeDigest } from '#assets';
import { entryOf } from '../cdk/assets/cache.ts';
import type { ClusterEntry, DeploymentOptions } from '../cdk/clusters-file.ts';

/** Synthesizes the clusters' stack with CDK, unless the cache has it. Returns the cloud assembly's folder. */
export async function synthesize(clusters: ClusterEntry[], cache: string, deployment?: DeploymentOptions) {
  const inputs = clusters.map(({ file: _file, local: _local, ...deployed }) => deployed);
  const assembly = entryOf(cache, JSON.stringify([codeDigest(), inputs, deployment]));
  if (assembly.exists()) return assembly.folder;
  // CDK takes seconds to load, so it is imported only when needed.
  const [{ App }, { addStacks }] = await Promise.all([import('aws-cdk-lib'), import('../cdk/stacks.ts')]);
  assembly.make((outdir) => {
    const app = new App({ outdir, context: { 'aws:cdk:enable-asset-metadata': true } });
    addStacks(app, clusters, deployment);
    app.synth();
  });
  return assembly.folder;
}
