import { NotYet } from '../../../core/run/errors.ts';
import { type Api, readIfExists } from './api.ts';

interface Deployment {
  namespace: string;
  name: string;
}

export const readScale = (api: Api, { namespace, name }: Deployment) =>
  readIfExists(api, `the scale of ${namespace}/${name}`, ({ apps }) =>
    apps.readNamespacedDeploymentScale({ namespace, name }),
  );

/** Scales a Deployment only if it still has `from` replicas, so that a count set by somebody else is kept. */
export async function rescale(api: Api, { namespace, name }: Deployment, from: number, to: number) {
  const scale = await readScale(api, { namespace, name });
  if (scale?.spec?.replicas !== from) return;
  const body = { ...scale, spec: { replicas: to } };
  await api.call(
    `scale ${namespace}/${name}`,
    ({ apps }) => apps.replaceNamespacedDeploymentScale({ namespace, name, body }),
    {
      409: () => {
        throw new NotYet(`${namespace}/${name} changed while it was being scaled`);
      },
    },
  );
}
