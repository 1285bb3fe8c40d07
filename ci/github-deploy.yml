# Redeploys a service on every push to main. Copy it to .github/workflows/, and ci/redeploy to your repository.
# It runs on a self-hosted runner on the machine that serves, where Anoa, curl and ab are installed.
name: Deploy

on:
  push:
    branches: [main]

permissions:
  contents: read

concurrency:
  group: deploy
  cancel-in-progress: false

jobs:
  deploy:
    runs-on: [self-hosted, linux, x64]
    timeout-minutes: 10
    steps:
      - uses: actions/checkout@v6
      - name: Build, deploy, smoke test and measure
        run: ci/redeploy . --name shop --publish 0.0.0.0:8080:80
        env:
          SMOKE_PATH: /
          # After a job, the runner ends every process that has inherited this variable's value.
          RUNNER_TRACKING_ID: ""
      - name: Show the log
        if: failure()
        run: anoa --logs shop | tail -n 100
