FROM python:3.11-slim-bookworm AS build
RUN apt-get update && apt-get install --yes --no-install-recommends gcc libc6-dev
WORKDIR /src
COPY pyproject.toml setup.py README.md LICENSE ./
COPY sidecar sidecar
# The extras to install, as in: --build-arg EXTRAS=vault,s3
ARG EXTRAS=vault
RUN pip wheel --no-cache-dir --no-deps --wheel-dir dist . \
    && python -m venv --without-pip /opt/spanwarden \
    && pip --python /opt/spanwarden install --no-cache-dir "$(echo dist/*.whl)${EXTRAS:+[$EXTRAS]}"
# A failed compile would leave a working package that is several times slower.
RUN /opt/spanwarden/bin/spanwarden --version | grep --fixed-strings "(compiled)"

FROM python:3.11-slim-bookworm
COPY --from=build /opt/spanwarden /opt/spanwarden
COPY deploy/example_agent.py /opt/spanwarden/example_agent.py
RUN install --directory --owner=10001 --group=10001 --mode=700 /var/lib/spanwarden
ENV PATH=/opt/spanwarden/bin:$PATH \
    PYTHONDONTWRITEBYTECODE=1 \
    SPANWARDEN_DATA_DIR=/var/lib/spanwarden \
    SPANWARDEN_GRPC=0.0.0.0:4317 \
    SPANWARDEN_HTTP=0.0.0.0:4318 \
    SPANWARDEN_METRICS=0.0.0.0:9464 \
    SPANWARDEN_CONSOLE=0.0.0.0:9465
USER 10001:10001
VOLUME /var/lib/spanwarden
EXPOSE 4317 4318 9464 9465
HEALTHCHECK --interval=10s --timeout=5s --start-period=20s CMD ["python", "-c", \
    "import http.client, os; c = http.client.HTTPConnection('127.0.0.1', int(os.environ['SPANWARDEN_METRICS'].rpartition(':')[2])); c.request('GET', '/healthz'); raise SystemExit(c.getresponse().status != 200)"]
ENTRYPOINT ["spanwarden"]
CMD ["serve"]
