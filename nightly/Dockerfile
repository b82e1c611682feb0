# ROOT is any Debian image with Python 3.11 or later.
ARG ROOT=python:3.12-slim-bookworm
FROM $ROOT
RUN apt-get update \
    && apt-get install -y --no-install-recommends git python3-venv tzdata \
    && rm -rf /var/lib/apt/lists/*
COPY . /source
RUN python3 -m venv /opt/replay \
    && /opt/replay/bin/pip install --no-cache-dir -c /source/constraints.txt '/source[nightly]'
ENV PATH=/opt/replay/bin:$PATH REPLAY_HOME=/results/home
CMD ["python", "/source/nightly/schedule.py"]
