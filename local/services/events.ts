import { z } from 'zod';
import type { Template } from '../template.ts';
import { action, type JsonService } from './json-service.ts';

const Rule = z.object({
  EventBusName: z.string(),
  // Exact values of top-level fields are all that is matched here. Any other pattern fails to parse.
  EventPattern: z.record(z.string(), z.array(z.string())),
  Targets: z.array(z.object({ Arn: z.string() })),
});
const Entry = z.object({
  EventBusName: z.string().default('default'),
  Source: z.string(),
  DetailType: z.string(),
  Detail: z.string(),
});

/** EventBridge: the stack's rules, delivering to its queues. */
export function events(template: Template, send: (queueArn: string, body: string) => void): JsonService {
  const rules = template.all('AWS::Events::Rule', Rule);

  function put({ EventBusName, Source, DetailType, Detail }: z.infer<typeof Entry>) {
    const event: Record<string, unknown> = {
      version: '0',
      id: crypto.randomUUID(),
      source: Source,
      'detail-type': DetailType,
    };
    try {
      event.detail = JSON.parse(Detail);
    } catch {
      return { ErrorCode: 'MalformedDetail', ErrorMessage: 'Detail is malformed.' };
    }
    for (const rule of rules.filter((each) => each.EventBusName === EventBusName)) {
      const matches = Object.entries(rule.EventPattern).every(([field, values]) =>
        values.includes(String(event[field])),
      );
      if (matches) for (const { Arn } of rule.Targets) send(Arn, JSON.stringify(event));
    }
    return { EventId: event.id };
  }

  return {
    PutEvents: action({ Entries: z.array(Entry) }, (input) => {
      const Entries = input.Entries.map(put);
      return { Entries, FailedEntryCount: Entries.filter((entry) => 'ErrorCode' in entry).length };
    }),
  };
}
