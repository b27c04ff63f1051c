import { environment } from '../clients/aws/client.ts';
import { relay } from './relay.ts';

// Without the other functions' middleware, which a variable can tell to log the event.
export const handler = (event: unknown) => relay(environment('ENDPOINT'), event);
