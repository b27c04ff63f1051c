import { createHash } from 'node:crypto';
import { type RequestListener, request as send } from 'node:http';
import type { Local } from '../../cdk/clusters-file.ts';
import { CLUSTER_TAG } from '../../core/api/tags.ts';
import { ServiceError } from '../service-error.ts';
import { Cloud } from './cloud.ts';
import { serveCloud } from './serve.ts';

const forwardTo =
  (url: string): RequestListener =>
  (request, response) => {
    const forwarded = send(
      url,
      { method: 'POST', agent: false, headers: { 'x-amz-target': request.headers['x-amz-target'] ?? '' } },
      (answer) =>
        answer.pipe(response.writeHead(answer.statusCode ?? 502, { 'Content-Type': answer.headers['content-type'] })),
    );
    request.pipe(forwarded.on('error', () => response.destroy()));
  };

/** Presents fixed addresses as running instances, with no Auto Scaling group and no load balancer. */
function inventory(cluster: string, addresses: string[]) {
  const refuse = () => {
    throw new ServiceError('UnsupportedOperation', 'This cluster has only fixed addresses, and no cloud endpoint');
  };
  const cloud = new Cloud({
    images: [],
    launch: refuse,
    terminate: refuse,
    isRunning: refuse,
    route: refuse,
    passesHealthCheck: refuse,
  });
  const launchedAt = new Date(0).toISOString();
  for (const address of addresses) {
    const id = `i-${createHash('sha256').update(address).digest('hex').slice(0, 17)}`;
    const tags = { [CLUSTER_TAG]: cluster };
    cloud.instances.set(id, { id, address, launchedAt, state: 'running', imageId: 'none', tags });
  }
  return serveCloud(cloud);
}

/** Chooses what serves the EC2, Auto Scaling and Elastic Load Balancing APIs for a cluster. */
export const cloudFor = (cluster: string, { cloudEndpoint, addresses }: Local) =>
  cloudEndpoint ? forwardTo(cloudEndpoint) : inventory(cluster, addresses);
