# Copy this to .github/workflows/replank.yaml. docs/how-to/github-actions.md says what it needs.
name: replank
on:
  pull_request:
    paths: [upgrades/production.yaml]
  push:
    branches: [main]
    paths: [upgrades/production.yaml]

env:
  CLUSTER: production

jobs:
  plan:
    if: github.event_name == 'pull_request'
    runs-on: ubuntu-latest
    permissions: { contents: read, id-token: write, pull-requests: write }
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-node@v4
        with: { node-version: 22 }
      - run: npm ci
      - uses: aws-actions/configure-aws-credentials@v4
        with:
          role-to-assume: ${{ vars.REPLANK_PLANNER_ROLE }}
          aws-region: ${{ vars.AWS_REGION }}
      - name: Plan, and comment on the pull request
        env:
          GH_TOKEN: ${{ github.token }}
          PULL_REQUEST: ${{ github.event.number }}
        run: |
          npx --no-install replank plan "$CLUSTER" -f "upgrades/$CLUSTER.yaml" -o markdown >plan.md || status=$?
          cat plan.md >>"$GITHUB_STEP_SUMMARY"
          # A comment takes 65,536 characters. The verdict and the blockers come first.
          [ ! -s plan.md ] || head -c 65000 plan.md | gh pr comment "$PULL_REQUEST" --body-file -
          exit "${status:-0}"

  apply:
    if: github.event_name == 'push'
    runs-on: ubuntu-latest
    environment: production
    permissions: { contents: read, id-token: write }
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-node@v4
        with: { node-version: 22 }
      - run: npm ci
      - uses: aws-actions/configure-aws-credentials@v4
        with:
          role-to-assume: ${{ vars.REPLANK_OPERATOR_ROLE }}
          # The role's maximum session has to allow this. If the job ends first, the run goes on.
          role-duration-seconds: 14400
          aws-region: ${{ vars.AWS_REGION }}
      - name: Apply
        run: npx --no-install replank apply "$CLUSTER" -f "upgrades/$CLUSTER.yaml" --yes
