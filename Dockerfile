# One image for a Ray cluster's head and workers, and for the command line:
#   docker build --tag rstray .
#   docker build --tag rstray:train --build-arg 'EXTRAS=[train]' .   # for training and GPUs
FROM python:3.11-slim

# KubeRay's health probes call wget.
RUN apt-get update \
    && apt-get install --yes --no-install-recommends wget \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --create-home --uid 1000 rstray

ARG EXTRAS=""
WORKDIR /opt/rstray
COPY pyproject.toml README.md ./
COPY rstray rstray
COPY jobs jobs
RUN pip install --no-cache-dir ".${EXTRAS}"

USER 1000
WORKDIR /home/rstray
ENV RAY_USAGE_STATS_ENABLED=0 RAY_USAGE_STATS_REPORT_URL=disabled:
CMD ["rstray", "--help"]
