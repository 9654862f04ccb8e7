# Practice feedback in a student's own repository, made from `grader release`. Never a source of official grades.
# Copy to .github/workflows/check.yml, and put the grader's git URL in GRADER_SOURCE below.
name: Check
on: [push, workflow_dispatch]
permissions:
  contents: read
env:
  GRADER_SOURCE: git+https://example.edu/your-copy-of/grader.git
jobs:
  check:
    runs-on: ubuntu-latest
    timeout-minutes: 15
    steps:
      - uses: actions/checkout@v7
        with:
          persist-credentials: false
      - uses: actions/setup-python@v7
        with:
          python-version: "3.15"
      - run: pip install "$GRADER_SOURCE"
      - run: grader ci github
      - uses: actions/upload-artifact@v7
        if: always()
        with:
          name: report
          path: reports
          retention-days: 7
