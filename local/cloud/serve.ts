import type { RequestListener } from 'node:http';
import { text } from 'node:stream/consumers';
import { serveJson } from '../endpoint.ts';
import { ServiceError } from '../service-error.ts';
import { cloudWatch } from './alarms.ts';
import { autoScaling } from './auto-scaling.ts';
import type { Cloud } from './cloud.ts';
import { ec2 } from './ec2.ts';
import { instanceProfiles } from './instance-profiles.ts';
import { loadBalancing } from './load-balancing.ts';
import { Query, toXml } from './query.ts';
import { tagLookup } from './tags.ts';

const EC2_API_VERSION = '2016-11-15';

/** Answers the SDK's EC2, Auto Scaling, Elastic Load Balancing, IAM and CloudWatch clients from the model. */
export function serveCloud(cloud: Cloud): RequestListener {
  const actions = { ...ec2(cloud), ...autoScaling(cloud), ...loadBalancing(cloud), ...instanceProfiles(cloud) };
  return async (request, response) => {
    if (request.headers['x-amz-target'])
      return serveJson({ ...cloudWatch(cloud), ...tagLookup(cloud) })(request, response);
    const query = new Query(new URLSearchParams(await text(request)));
    const name = query.get('Action') ?? '';
    const isEc2 = query.get('Version') === EC2_API_VERSION;
    const answer = (status: number, body: object) =>
      response.writeHead(status, { 'Content-Type': 'text/xml' }).end(toXml(body, isEc2 ? 'item' : 'member'));
    try {
      const action = Object.hasOwn(actions, name) ? actions[name] : undefined;
      if (!action) throw new ServiceError('InvalidAction', `The local cloud does not serve ${name}`);
      if (!cloud.admits(name))
        throw new ServiceError(isEc2 ? 'RequestLimitExceeded' : 'Throttling', 'Rate exceeded', isEc2 ? 503 : 400);
      const result = await action(query);
      answer(200, { [`${name}Response`]: isEc2 ? result : { [`${name}Result`]: result } });
    } catch (thrown) {
      const error = ServiceError.from(thrown);
      const body = { Error: { Code: error.code, Message: error.message } };
      answer(error.status, isEc2 ? { Response: { Errors: body } } : { ErrorResponse: body });
    }
  };
}
