import { dirname } from 'node:path/posix';
import * as z from 'zod';
import { CLUSTER_PARAMETERS } from '../../core/api/cluster-settings.ts';
import type { Environment } from '../environment.ts';
import { ServiceError } from '../service-error.ts';
import type { Template } from '../template.ts';
import { action, type JsonService } from './json-service.ts';
import { pager } from './paging.ts';

/** Parameter Store with the stack's parameters. */
export function settings(template: Template, { settings: redeployed, parameters: others }: Environment): JsonService {
  const parameters = template.all('AWS::SSM::Parameter', z.object({ Name: z.string(), Value: z.string() }));
  const pageOf = pager();
  const shown = ({ Name, Value }: { Name: string; Value: string }) => ({
    Name,
    Value:
      redeployed && Name.startsWith(CLUSTER_PARAMETERS)
        ? JSON.stringify(redeployed(Name.slice(CLUSTER_PARAMETERS.length)))
        : Value,
  });
  return {
    GetParameter: action({ Name: z.string() }, ({ Name }) => {
      const Value = others?.get(Name);
      const found = Value === undefined ? parameters.find((each) => each.Name === Name) : { Name, Value };
      if (!found) throw new ServiceError('ParameterNotFound', Name);
      return { Parameter: shown(found) };
    }),
    GetParametersByPath: action(
      {
        Path: z.string().startsWith('/'),
        MaxResults: z.int().min(1).max(10).default(10),
        NextToken: z.string().optional(),
      },
      ({ Path, MaxResults, NextToken }) => {
        // Only direct children are listed, because replank never asks for a recursive listing.
        const all = parameters.filter(({ Name }) => dirname(Name) === Path.replace(/\/$/, ''));
        const { items, next } = pageOf(all, MaxResults, NextToken);
        return { Parameters: items.map(shown), NextToken: next };
      },
    ),
  };
}
