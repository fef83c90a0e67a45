# From the root of the repository: docker build -f deploy/Dockerfile -t fleetpulse:0.1.0 .

# The full image has a compiler, for platforms on which a dependency has no wheel.
FROM python:3.11.13-bookworm AS build
ENV UV_COMPILE_BYTECODE=1 UV_NO_CACHE=1
WORKDIR /opt/source
COPY requirements.lock ./
RUN python -m pip install --no-cache-dir --target /opt/tools --constraint requirements.lock uv
COPY LICENSE README.md pyproject.toml ./
COPY schemas schemas
COPY scorers scorers
COPY streams streams
RUN python -m venv --without-pip /opt/fleetpulse \
 && /opt/tools/bin/uv pip install --python /opt/fleetpulse \
      --constraint requirements.lock --build-constraint requirements.lock .
RUN mkdir /opt/data

FROM python:3.11.13-slim-bookworm
COPY --from=build /opt/fleetpulse /opt/fleetpulse
# A new volume takes the owner of the folder that it is mounted on.
COPY --from=build --chown=10001:10001 /opt/data /var/lib/fleetpulse
# Listening beyond loopback, a worker will not start without FLEETPULSE_TOKEN.
ENV PATH=/opt/fleetpulse/bin:$PATH HOME=/tmp FLEETPULSE_HOST=0.0.0.0 FLEETPULSE_PORT=6066
WORKDIR /tmp
USER 10001:10001
EXPOSE 6066
# Not /readyz: a worker that has lost its broker is well, and a restart would not help it.
HEALTHCHECK --interval=15s --timeout=10s --start-period=60s --retries=6 \
  CMD ["python", "-c", "import http.client, os, sys; c = http.client.HTTPConnection('127.0.0.1', int(os.environ['FLEETPULSE_PORT'])); c.request('GET', '/healthz'); sys.exit(c.getresponse().status != 200)"]
ENTRYPOINT ["fleetpulse"]
CMD ["worker"]
