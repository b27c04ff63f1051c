import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { bundleOf } from '../../../cdk/bundles.ts';
import { BUNDLE_NAMES, STAGE_NAMES, STAGES } from '../../../cdk/stages.ts';

const codeOf = (name) => readFileSync(join(bundleOf(name), 'index.mjs'), 'utf8');

// Its HTTP library is what stays when only a constant is imported from a file that uses the client.
test("only a stage that may reach a cluster's API has the Kubernetes client, which is most of a bundle", () => {
  expect(BUNDLE_NAMES.filter((name) => codeOf(name).includes('node-fetch'))).toEqual(
    // The roles' check asks the API which instances are the control plane's.
    [...STAGE_NAMES.filter((name) => STAGES[name].permissions?.includes('kubernetes')), 'check-role'],
  );
});
