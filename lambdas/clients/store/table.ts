import { DynamoDBClient, type DynamoDBClientConfig } from '@aws-sdk/client-dynamodb';
import { DeleteCommand, DynamoDBDocumentClient, GetCommand, PutCommand, paginateQuery } from '@aws-sdk/lib-dynamodb';
import type * as z from 'zod';
import { ignoring, Refused } from '../../../core/run/errors.ts';
import { CLIENT_CONFIG } from '../aws/client.ts';
import { itemsOf } from '../aws/paging.ts';

/** The version of the items' layout. */
const FORMAT = 1;

export interface Key {
  pk: string;
  sk: string;
}

/** The condition of a write: the item does not exist yet, or still has this revision. */
export type Condition = 'absent' | { revision: number };

function clauseFor(condition?: Condition) {
  if (condition === undefined) return {};
  if (condition === 'absent') return { ConditionExpression: 'attribute_not_exists(pk)' };
  return {
    ConditionExpression: 'revision = :revision',
    ExpressionAttributeValues: { ':revision': condition.revision },
  };
}

function parseItem<T>(schema: z.ZodType<T>, item: Record<string, unknown>) {
  if (item.format !== FORMAT) {
    throw new Refused(
      `The item ${item.pk} ${item.sk} has format ${item.format}, and this replank reads ${FORMAT}. Upgrade replank.`,
    );
  }
  return schema.parse(item);
}

/** The DynamoDB table. Every read is consistent, and every write is of a single item. */
export class Table {
  private readonly client: DynamoDBDocumentClient;

  constructor(
    private readonly name: string,
    config: DynamoDBClientConfig = {},
  ) {
    this.client = DynamoDBDocumentClient.from(new DynamoDBClient({ ...CLIENT_CONFIG, ...config }), {
      marshallOptions: { removeUndefinedValues: true },
    });
  }

  async get<T>(schema: z.ZodType<T>, key: Key) {
    const { Item } = await this.client.send(new GetCommand({ TableName: this.name, Key: key, ConsistentRead: true }));
    return Item && parseItem(schema, Item);
  }

  /** The items whose sort key begins with `sk`, in order. */
  async list<T>(schema: z.ZodType<T>, { pk, sk }: Key) {
    const pages = paginateQuery(
      { client: this.client },
      {
        TableName: this.name,
        KeyConditionExpression: 'pk = :pk AND begins_with(sk, :sk)',
        ExpressionAttributeValues: { ':pk': pk, ':sk': sk },
        ConsistentRead: true,
      },
    );
    return (await itemsOf(pages, ({ Items }) => Items)).map((item) => parseItem(schema, item));
  }

  async delete(key: Key) {
    await this.client.send(new DeleteCommand({ TableName: this.name, Key: key }));
  }

  /** Returns false if the condition did not hold. */
  async put(key: Key, value: object, condition?: Condition) {
    const Item = { ...value, ...key, format: FORMAT };
    const written = await this.client
      .send(new PutCommand({ TableName: this.name, Item, ...clauseFor(condition) }))
      .catch(ignoring('ConditionalCheckFailedException'));
    return written !== undefined;
  }
}
