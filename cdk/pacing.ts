import type { IConstruct } from 'constructs';

/** SSM throttles CloudFormation, which gives up after a few tries. AWS's own solutions use the same limit. */
const AT_ONCE = 5;

/** Returns a function that makes each resource depend on an earlier one, so that only a few deploy at once. */
export function fewAtATime() {
  const resources: IConstruct[] = [];
  return <T extends IConstruct>(resource: T) => {
    const earlier = resources.at(-AT_ONCE);
    if (earlier) resource.node.addDependency(earlier);
    resources.push(resource);
    return resource;
  };
}
