import { setTimeout as sleep } from 'node:timers/promises';
import { sumBy } from 'es-toolkit';
import * as z from 'zod';
import { ServiceError } from '../service-error.ts';
import type { Template } from '../template.ts';
import type { VirtualClock } from '../virtual-clock.ts';
import { inputFor, matches, Rule } from './event-rules.ts';
import { action, type JsonService } from './json-service.ts';

const MAX_BYTES = 1_000_000;

const Entry = z.object({
  EventBusName: z.string().default('default'),
  Source: z.string(),
  DetailType: z.string().max(128),
  Detail: z.string(),
});
export type Entry = z.infer<typeof Entry>;

const bytesIn = ({ Source, DetailType, Detail }: Entry) => Buffer.byteLength(Source + DetailType + Detail);

function objectIn(text: string) {
  try {
    return z.looseObject({}).parse(JSON.parse(text));
  } catch {
    return undefined;
  }
}

export function subscribers<T>() {
  const listeners = new Set<(message: T) => void>();
  return {
    publish(message: T) {
      for (const listener of listeners) listener(message);
      return message;
    },
    /** Returns a function that unsubscribes. */
    subscribe(listener: (message: T) => void) {
      listeners.add(listener);
      return () => void listeners.delete(listener);
    },
  };
}

/** EventBridge: the stack's rules and schedules, delivering to its queues and topics. */
export function events(template: Template, send: (queueArn: string, body: string) => void, clock?: VirtualClock) {
  const rules = template.all('AWS::Events::Rule', Rule);
  const { region, account } = template.place;
  const eventOf = (source: string, type: string, detail: unknown) => ({
    version: '0',
    id: crypto.randomUUID(),
    source,
    'detail-type': type,
    account,
    region,
    time: new Date((clock ?? Date).now()).toISOString().replace(/\.\d+/, ''),
    resources: [],
    detail,
  });
  const everyEvent = subscribers<ReturnType<typeof eventOf>>();
  const notifications = subscribers<{ topic: string; message: string }>();

  function deliver({ Targets }: Rule, event: object) {
    for (const target of Targets) {
      const service = target.Arn.split(':')[2];
      if (service === 'sqs') send(target.Arn, inputFor(target, event));
      if (service === 'sns') notifications.publish({ topic: target.Arn, message: inputFor(target, event) });
    }
  }

  /** As on AWS, an event for a bus that does not exist is accepted and dropped. */
  function put({ EventBusName, Source, DetailType, Detail }: Entry) {
    const detail = objectIn(Detail);
    if (!detail) return { ErrorCode: 'MalformedDetail', ErrorMessage: 'Detail is malformed.' };
    const event = eventOf(Source, DetailType, detail);
    everyEvent.publish(event);
    for (const rule of rules) {
      if (rule.EventBusName === EventBusName && rule.EventPattern && matches(rule.EventPattern, event))
        deliver(rule, event);
    }
    return { EventId: event.id };
  }

  let isOpen = true;
  const after = (seconds: number) => clock?.after(seconds) ?? sleep(seconds * 1000, undefined, { ref: false });
  async function keepSchedule(rule: Rule, minutes: number) {
    for (await after(minutes * 60); isOpen; await after(minutes * 60))
      deliver(rule, eventOf('aws.events', 'Scheduled Event', {}));
  }
  for (const rule of rules) {
    if (rule.ScheduleExpression) void keepSchedule(rule, Number(rule.ScheduleExpression.replace(/\D/g, '')));
  }

  const actions: JsonService = {
    PutEvents: action({ Entries: z.array(Entry).min(1).max(10) }, (input) => {
      if (sumBy(input.Entries, bytesIn) >= MAX_BYTES)
        throw new ServiceError('ValidationException', 'Total size of the entries in the request is over the limit.');
      const Entries = input.Entries.map((entry) =>
        entry.Source.startsWith('aws.')
          ? { ErrorCode: 'NotAuthorizedForSourceException', ErrorMessage: 'Not authorized for the source.' }
          : put(entry),
      );
      return { Entries, FailedEntryCount: Entries.filter((entry) => 'ErrorCode' in entry).length };
    }),
  };
  return {
    actions,
    put,
    /** Subscribes to every event on every bus. */
    subscribe: everyEvent.subscribe,
    /** Subscribes to the messages that rules send to SNS topics. */
    onNotification: notifications.subscribe,
    close() {
      isOpen = false;
    },
  };
}
