import { isLike, type Need, type Statement } from '../../local/iam/policy.ts';

/** `ReplankStagesmanifestswaprole1A2B3C4D` is `manifestswap`. */
export const shortName = (id: string) =>
  id.replace(/^Replank(Stages|Documents)?/, '').replace(/([Rr]ole)?[0-9A-F]{8}$/, '');

/** What statements allow, as finely as they are chosen: an action, and for some the document or the partition too. */
export function rightsIn(statements: Statement[]) {
  return statements.flatMap(({ Effect, Action, Resource = [], Condition }) =>
    Action.flatMap((action) => {
      if (Effect === 'Deny') return [];
      const right = (detail: string, also: (need: Need) => boolean, narrowed: Partial<Statement> = {}) => ({
        /** The statement that takes just this right away. */
        denial: { Effect: 'Deny', Action: [action], Resource: ['*'], Condition: {}, ...narrowed } as Statement,
        name: `${action} ${detail}`.trim(),
        action,
        covers: (need: Need) => isLike(need.action, action) && also(need),
      });
      const partitions = Condition['ForAllValues:StringLike']?.['dynamodb:LeadingKeys'];
      const documents = Resource.filter((arn) => arn.includes(':document/'));
      if (partitions)
        return partitions.map((key) =>
          right(key, ({ context }) => isLike(String(context?.['dynamodb:LeadingKeys']), key), {
            Condition: { 'ForAllValues:StringLike': { 'dynamodb:LeadingKeys': [key] } },
          }),
        );
      if (documents.length > 0)
        return documents.map((arn) =>
          right(shortName(arn.split('/')[1] ?? ''), ({ resource }) => resource === arn, { Resource: [arn] }),
        );
      return right('', () => true);
    }),
  );
}
