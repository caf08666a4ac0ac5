name: Leaderboard

on:
  pull_request:
    paths: ["entries/**", "leaderboard/**", "bac_tasks/scoring/**"]
  push:
    branches: [main]
    paths: ["entries/**", "leaderboard/**", "bac_tasks/scoring/**"]
  workflow_dispatch:

permissions:
  contents: read

jobs:
  verify:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
        with:
          fetch-depth: 2
          persist-credentials: false
      - name: Only a maintainer may add a receipt of rescoring
        if: github.event_name == 'pull_request' && github.event.pull_request.head.repo.full_name != github.repository
        run: git diff --exit-code --name-only HEAD^ HEAD -- entries/rescored
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
          cache: pip
          cache-dependency-path: pyproject.toml
      - run: pip install .
      - run: bac board verify entries
      - run: bac board build entries --out site
      - uses: actions/upload-pages-artifact@v3
        with:
          path: site

  publish:
    if: github.ref == 'refs/heads/main'
    needs: verify
    runs-on: ubuntu-latest
    concurrency: pages
    permissions:
      pages: write
      id-token: write
    environment:
      name: github-pages
      url: ${{ steps.deployment.outputs.page_url }}
    steps:
      - id: deployment
        uses: actions/deploy-pages@v4
