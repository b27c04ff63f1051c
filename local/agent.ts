import { DescribeInstancesCommand, EC2Client, type EC2ClientConfig } from '@aws-sdk/client-ec2';
import { execa } from 'execa';
import type { Local } from '../cdk/clusters-file.ts';
import { messageOf } from '../core/run/errors.ts';
import type { Agent } from './services/run-command.ts';

/** ssh and runc both exit with this code when they could not run the command at all. */
const NOT_DELIVERED = 255;

/** Reaches nodes through the cluster's `nodeCommand`, with the script on standard input. */
export function commandAgent({ nodeCommand }: Local, config: EC2ClientConfig, uploadPort: number): Agent {
  const ec2 = new EC2Client(config);
  const run: Agent = async (instance, { script, timeoutSeconds }) => {
    const { Reservations } = await ec2.send(
      new DescribeInstancesCommand({ Filters: [{ Name: 'instance-id', Values: [instance] }] }),
    );
    const address = Reservations?.[0]?.Instances?.[0]?.PrivateIpAddress;
    if (!address) throw new Error(`${instance} is not running`);
    const fill = (word: string) =>
      word.replaceAll('{instance}', instance).replaceAll('{address}', address).replaceAll('{port}', String(uploadPort));
    const [program, ...words] = nodeCommand;
    // The child is detached, so that an operation on a node finishes even if this process is interrupted.
    const options = { input: script, timeout: timeoutSeconds * 1000, reject: false, detached: true };
    const result = await execa(fill(program), [...words.map(fill), 'sh'], options);
    const { exitCode, stdout, stderr, shortMessage = '' } = result;
    return {
      exitCode: exitCode === NOT_DELIVERED ? undefined : exitCode,
      stdout,
      stderr: stderr || (exitCode ? '' : shortMessage),
    };
  };
  return (...call) => run(...call).catch((error) => ({ stdout: '', stderr: messageOf(error) }));
}
