# For .github/workflows/. It replays the workspace's cases against the agent's registered endpoint, so run it
# once that deployment has the commit. Pull requests from forks get no secrets, and so exit 2.
name: Agent gate
on:
  pull_request:
  push:
    branches: [main]
permissions:
  contents: read
jobs:
  regression-gate:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/setup-python@v6
        with:
          python-version: "3.12"
      - run: pip install "$SOURCE"
        env:
          SOURCE: ${{ vars.BEACON_GATE_SOURCE }} # git+https://... of your copy of Beacon Gate
      - run: beacon-gate gate --version "$GITHUB_SHA" --branch "$BRANCH" --output gate.json --junit gate.xml
        env:
          BEACON_GATE_URL: ${{ secrets.BEACON_GATE_URL }}
          BEACON_GATE_API_KEY: ${{ secrets.BEACON_GATE_API_KEY }}
          BRANCH: ${{ github.head_ref || github.ref_name }}
      - if: ${{ !cancelled() }}
        uses: actions/upload-artifact@v5
        with:
          name: gate
          path: gate.*
