# An image for grading untrusted submissions on macOS or Windows. See docs/confinement.md.
FROM python:3.15-slim
RUN apt-get update && apt-get install --yes --no-install-recommends libseccomp2 && rm -rf /var/lib/apt/lists/*
COPY pyproject.toml README.md /opt/grader/
COPY src /opt/grader/src
COPY exercises /opt/grader/exercises
RUN pip install --no-cache-dir /opt/grader
# A secret key that is generated in a container is lost with it, so it would differ in every run. The empty value
# disables generation: pass a key with `docker run -e GRADER_SECRET`.
ENV GRADER_SECRET=""
WORKDIR /course
ENTRYPOINT ["grader"]
