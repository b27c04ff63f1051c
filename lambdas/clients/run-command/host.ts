/** A node as a target of Run Command: the instance id to send to, and the Node's name for messages. */
export interface Host {
  name: string;
  instanceId: string;
  /** The node's key as the plan saw it, which saves each later function a round trip. */
  publicKey?: string;
}
