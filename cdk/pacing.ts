import type { IConstruct } from 'constructs';

/** SSM throttles CloudFormation, which gives up after a few tries. AWS's own solutions keep to this many. */
const AT_ONCE = 5;

/** Returns the way to have each of some resources wait for an earlier one. */
export function fewAtATime() {
  const resources: IConstruct[] = [];
  return <T extends IConstruct>(resource: T) => {
    const earlier = resources.at(-AT_ONCE);
    if (earlier) resource.node.addDependency(earlier);
    resources.push(resource);
    return resource;
  };
}
