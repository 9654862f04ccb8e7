# Official grading, for a PRIVATE course repository. Copy to .github/workflows/grade.yml.
# Repository variables: GRADER_SOURCE, EXERCISE, CANVAS_URL, CANVAS_COURSE, CANVAS_ASSIGNMENT. Secret: CANVAS_TOKEN.
# For a bundled exercise, also the secret GRADER_SECRET: the key for its secret variants and hidden data.
# For Moodle, set the variable LMS to moodle, and replace the CANVAS_ prefix with MOODLE_.
name: Grade
on:
  schedule:
    - cron: "17 * * * *"
  repository_dispatch: # a webhook: POST {"event_type": "submission"} to this repository's /dispatches
    types: [submission]
  workflow_dispatch:
permissions:
  contents: read
concurrency: grade # concurrent runs could each post the same comment
jobs:
  grade:
    runs-on: ubuntu-latest
    timeout-minutes: 60
    env:
      EXERCISE: ${{ vars.EXERCISE }}
      CANVAS_URL: ${{ vars.CANVAS_URL }}
      CANVAS_COURSE: ${{ vars.CANVAS_COURSE }}
      CANVAS_ASSIGNMENT: ${{ vars.CANVAS_ASSIGNMENT }}
      LMS: ${{ vars.LMS }}
      MOODLE_URL: ${{ vars.MOODLE_URL }}
      MOODLE_COURSE: ${{ vars.MOODLE_COURSE }}
      MOODLE_ASSIGNMENT: ${{ vars.MOODLE_ASSIGNMENT }}
      CACHE: grader-${{ vars.EXERCISE }}-${{ vars.CANVAS_ASSIGNMENT }}${{ vars.MOODLE_ASSIGNMENT }}
    steps:
      - uses: actions/checkout@v7
        with:
          persist-credentials: false
      - uses: actions/setup-python@v7
        with:
          python-version: "3.15"
      - run: pip install "$GRADER_SOURCE"
        env:
          GRADER_SOURCE: ${{ vars.GRADER_SOURCE }}
      - name: Restore earlier results, so that only new submissions are graded
        uses: actions/cache/restore@v5
        with:
          path: work
          key: ${{ env.CACHE }}-${{ github.run_id }}-${{ github.run_attempt }}
          restore-keys: ${{ env.CACHE }}-
      - run: grader "${LMS:-canvas}" pull --out work/submissions
        env:
          CANVAS_TOKEN: ${{ secrets.CANVAS_TOKEN }}
          MOODLE_TOKEN: ${{ secrets.MOODLE_TOKEN }}
      - name: Grade, with any marks and late policy that are committed to the repository
        run: |
          [ -n "$(ls work/submissions)" ] || exit 0 # no submissions yet
          if [ -f "late/$EXERCISE.toml" ]; then policy="--policy=late/$EXERCISE.toml"; else policy=--no-policy; fi
          grader batch work/submissions --exercise "$EXERCISE" --out work/results --marks "marks/$EXERCISE.csv" "$policy"
        env:
          GRADER_SECRET: ${{ secrets.GRADER_SECRET }}
      - name: Push grades, even if grading failed for some students
        if: ${{ !cancelled() && hashFiles('work/results/grades.csv') != '' }}
        run: grader "${LMS:-canvas}" push work/results --yes
        env:
          CANVAS_TOKEN: ${{ secrets.CANVAS_TOKEN }}
          MOODLE_TOKEN: ${{ secrets.MOODLE_TOKEN }}
      - name: Cache the results, even if an earlier step failed
        if: always()
        uses: actions/cache/save@v5
        with:
          path: work
          key: ${{ env.CACHE }}-${{ github.run_id }}-${{ github.run_attempt }}
      - name: Upload the results for marking, if started with "Run workflow"
        if: ${{ always() && github.event_name == 'workflow_dispatch' }}
        uses: actions/upload-artifact@v7
        with:
          name: class-report
          path: work/results
          retention-days: 1
