import * as z from 'zod';
import { readInputFile } from '../cdk/input/file.ts';
import { ClusterName, FailurePolicy } from '../core/api/cluster-settings.ts';
import { Intent } from '../core/api/intent.ts';

export const RequestFile = z.strictObject(
  {
    cluster: ClusterName.describe("The cluster's name in clusters.yaml").optional(),
    ...Intent.shape,
    onFailure: FailurePolicy.describe("Wins over the cluster's setting").optional(),
  },
  { error: 'the file must hold a request, such as "to: v1.34.3"' },
);

export const readRequestFile = (path: string) =>
  readInputFile(path, RequestFile, 'Name a YAML or JSON file like docs/request.example.yaml.');
