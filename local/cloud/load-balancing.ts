import { ServiceError } from '../service-error.ts';
import type { Cloud } from './cloud.ts';
import type { Actions, Query } from './query.ts';

export function loadBalancing(cloud: Cloud): Actions {
  function read(query: Query) {
    const arn = query.get('TargetGroupArn') ?? '';
    const registered = cloud.targets.get(arn);
    if (!registered) throw new ServiceError('TargetGroupNotFound', `Target groups '${arn}' not found`);
    return { arn, registered, named: query.structures('Targets.member').map((each) => cloud.instance(each.get('Id'))) };
  }

  const registering = (registered: boolean) => async (query: Query) => {
    const { arn, named } = read(query);
    for (const instance of named) await cloud.register(arn, instance, registered);
    return {};
  };

  return {
    RegisterTargets: registering(true),
    DeregisterTargets: registering(false),
    async DescribeTargetHealth(query) {
      const descriptions = [...read(query).registered].map(async (Id) => ({
        Target: { Id, Port: 6443 },
        TargetHealth: {
          State: (await cloud.hardware.passesHealthCheck(cloud.instance(Id).address)) ? 'healthy' : 'unhealthy',
        },
      }));
      return { TargetHealthDescriptions: await Promise.all(descriptions) };
    },
  };
}
