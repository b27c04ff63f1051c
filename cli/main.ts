import { replank } from './program.ts';

// Node 20 is supported here, so the SDK's notice that it will drop it is only noise.
process.env.AWS_SDK_JS_NODE_VERSION_SUPPORT_WARNING_DISABLED = 'true';

const exitCode = await replank(process.argv.slice(2));
// Output is flushed first. Exiting then ends whatever a stack that failed to start has left open.
process.stdout.write('', () => process.exit(exitCode));
