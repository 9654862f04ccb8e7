# Official grading, for a PRIVATE course project. Copy to .gitlab-ci.yml.
# CI/CD variables: GRADER_SOURCE, EXERCISE, CANVAS_URL, CANVAS_COURSE, CANVAS_ASSIGNMENT, and CANVAS_TOKEN (masked).
# For a bundled exercise, also GRADER_SECRET (masked): the key for its secret variants and hidden data.
# For Moodle, set the variable LMS to moodle, and replace the CANVAS_ prefix with MOODLE_.
grade:
  image: python:3.15
  rules: # a pipeline schedule, a trigger token's webhook, or the "New pipeline" button
    - if: $CI_PIPELINE_SOURCE =~ /^(schedule|trigger|web)$/
  resource_group: grade # concurrent runs could each post the same comment
  cache: # earlier results, so that only new submissions are graded
    key: grader-$EXERCISE-$CANVAS_ASSIGNMENT$MOODLE_ASSIGNMENT
    paths: [work]
    when: always
  script:
    - pip install "$GRADER_SOURCE"
    - grader "${LMS:-canvas}" pull --out work/submissions
    - if [ -z "$(ls work/submissions)" ]; then exit 0; fi # no submissions yet
    - if [ -f "late/$EXERCISE.toml" ]; then policy="--policy=late/$EXERCISE.toml"; else policy=--no-policy; fi
    - grader batch work/submissions --exercise "$EXERCISE" --out work/results --marks "marks/$EXERCISE.csv" "$policy" || status=$?
    - grader "${LMS:-canvas}" push work/results --yes # even if grading failed for some students
    - exit "${status:-0}"
  artifacts:
    when: always
    access: developer
    paths: [work/results]
    expire_in: 1 day # GitLab keeps the latest artifact for longer
