# Build from the repository's root: docker build -f docker/Dockerfile -t plomfx .
FROM python:3.12-slim

RUN useradd --create-home --uid 1000 plomfx \
    && mkdir /opt/plomfx /opt/environment /work \
    && chown plomfx /opt/plomfx /opt/environment /work
COPY --chown=plomfx . /opt/plomfx
USER 1000

# Caches go under /tmp, so that the image also runs as another user, or read-only.
ENV PLOMFX_HOME=/opt/environment XDG_CACHE_HOME=/tmp/cache XDG_CONFIG_HOME=/tmp/config
RUN python3 /opt/plomfx/run.py plomfx --version \
    && rm -rf /opt/environment/mamba /tmp/cache /tmp/config

WORKDIR /work
ENTRYPOINT ["python3", "/opt/plomfx/run.py"]
CMD ["plomfx", "--help"]
