/** On every instance of a cluster, with the cluster's name. Run Command reaches no instance without it. */
export const CLUSTER_TAG = 'replank:cluster';
/** On a replacement, with the id of the run that launched it. */
export const RUN_TAG = 'replank:run';
