const HOSTS: Record<string, string> = {
  'aws-cn': 'console.amazonaws.cn',
  'aws-us-gov': 'console.amazonaws-us-gov.com',
};

export function consoleUrlOf(arn: string) {
  const [, partition = '', , region, , type] = arn.split(':');
  const page = type === 'execution' ? 'v2/executions/details' : 'statemachines/view';
  return `https://${HOSTS[partition] ?? 'console.aws.amazon.com'}/states/home?region=${region}#/${page}/${arn}`;
}
