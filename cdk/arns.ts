import { ArnFormat, type Stack } from 'aws-cdk-lib';

/** An ARN in the stack's account and region, for a service that puts a colon, not a slash, before the name. */
export const colonArn = (stack: Stack, service: string, resource: string, resourceName: string) =>
  stack.formatArn({ service, resource, resourceName, arnFormat: ArnFormat.COLON_RESOURCE_NAME });
