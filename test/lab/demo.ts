import { kubectl, replank } from './commands.ts';
import { CLUSTER, REGISTRY, TO } from './layout.ts';
import { up } from './up.ts';

/** Three replicas, of which two must be available at all times, behind a Service. */
export async function deployWorkload() {
  const manifest = `
apiVersion: apps/v1
kind: Deployment
metadata: { name: web }
spec:
  replicas: 3
  selector: { matchLabels: { app: web } }
  template:
    metadata: { labels: { app: web } }
    spec:
      containers:
        - name: web
          image: ${REGISTRY}/web:1
          readinessProbe: { httpGet: { port: 8080 }, periodSeconds: 1, timeoutSeconds: 5 }
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: { name: web }
spec: { minAvailable: 2, selector: { matchLabels: { app: web } } }
---
apiVersion: v1
kind: Service
metadata: { name: web }
spec: { selector: { app: web }, ports: [{ port: 80, targetPort: 8080 }] }
---
apiVersion: v1
kind: ConfigMap
metadata: { name: written-before }
data: { text: still here }
`;
  await kubectl(['apply', '-f', '-'], manifest);
  await kubectl(['rollout', 'status', 'deployment/web', '--timeout=120s']);
}

export async function demo(say: (text: string) => void) {
  await up({}, say);
  await deployWorkload();
  say(`The lab is up, with a Deployment under a disruption budget.\n${await kubectl(['get', 'nodes'])}\n`);
  const { exitCode } = await replank(['apply', CLUSTER, '--to', TO, '--yes'], { stdio: 'inherit', reject: false });
  say(`\n${await kubectl(['get', 'nodes'])}\n\nThe lab is still up. Remove it with \`npm run lab -- down\`.`);
  return { exitCode };
}
