import { DescribeImagesCommand } from '@aws-sdk/client-ec2';
import { ec2 } from './instances.ts';

/** Returns the AMI if it is available and, when `Owners` is given, belongs to one of those owners. */
export async function describeAmi(ami: string | undefined, Owners?: string[]) {
  if (!ami?.startsWith('ami-')) return undefined;
  const { Images = [] } = await ec2.send(
    new DescribeImagesCommand({ Filters: [{ Name: 'image-id', Values: [ami] }], Owners, IncludeDeprecated: true }),
  );
  return Images.find(({ State }) => State === 'available');
}
