/** Every instance of a cluster has this tag, with the cluster's name. Run Command needs it to reach an instance. */
export const CLUSTER_TAG = 'replank:cluster';
/** A replacement instance has this tag, with the id of the run that launched it. */
export const RUN_TAG = 'replank:run';
