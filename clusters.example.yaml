# yaml-language-server: $schema=./docs/clusters.schema.json
# `replank init NAME` writes clusters.yaml, or copy this file there. docs/reference/clusters.md describes every key.
clusters:
  production:
    account: "123456789012"
    region: eu-west-1
    kubeconfigSecret: replank/production
    # Those that are attached to the control plane's Auto Scaling groups are found without this.
    targetGroups:
      - arn:aws:elasticloadbalancing:eu-west-1:123456789012:targetgroup/production-api/0123456789abcdef
    # A tag holds for its Kubernetes version only.
    etcdImageTags:
      v1.34.3: 3.5.32-0
    pools:
      workers:
        autoScalingGroup: production-workers
        instanceRole: production-node
        amis:
          v1.34.3: ami-0123456789abcdef0
