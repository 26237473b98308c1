# A workflow that refreshes staging every night, and fails unless every row arrived.
# Set the variable GRAPHFERRY_IMAGES to where you have pushed the images, and FAROS_API_URL.
name: Refresh staging
on:
  schedule:
    - cron: "17 2 * * *"
  workflow_dispatch:
concurrency: refresh-staging
permissions: {}
jobs:
  copy:
    runs-on: ubuntu-latest
    steps:
      - name: Copy production to staging
        env:
          GRAPHFERRY_IMAGES: ${{ vars.GRAPHFERRY_IMAGES }}
          SRC: ${{ vars.FAROS_API_URL }}/graphs/production
          DST: ${{ vars.FAROS_API_URL }}/graphs/staging
          SRC_API_KEY: ${{ secrets.SRC_API_KEY }}
          DST_API_KEY: ${{ secrets.DST_API_KEY }}
        # --env with a name alone keeps the key off the command line.
        run: |
          docker run --rm --network host --user "$(id -u):$(id -g)" --volume "$PWD:/data" \
            --env SRC_API_KEY --env DST_API_KEY \
            "$GRAPHFERRY_IMAGES/cli:0.1.0" copy "$SRC" "$DST" --report report.json
      - uses: actions/upload-artifact@v4
        if: always()
        with:
          name: report
          path: report.json
