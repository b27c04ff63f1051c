import { replank } from './program.ts';

// replank supports Node 20, so the AWS SDK's notice about dropping Node 20 is only noise.
process.env.AWS_SDK_JS_NODE_VERSION_SUPPORT_WARNING_DISABLED = 'true';

const exitCode = await replank(process.argv.slice(2));
// Flush the output, then exit explicitly: a local stack that failed to start may have left handles open.
process.stdout.write('', () => process.exit(exitCode));
