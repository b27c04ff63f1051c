import { environment } from '../clients/aws/client.ts';
import { relay } from './relay.ts';

// The relay omits the other functions' middleware, because an environment variable can make that middleware log the
// event, and the event contains the cluster's credential.
export const handler = (event: unknown) => relay(environment('ENDPOINT'), event);
