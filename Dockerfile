# Any Debian image with Python 3.11 or later and its venv module will do.
ARG BASE=python:3.11-slim-bookworm

# The libraries have a stage of their own, so that an edit to the source does not install them again.
FROM ${BASE} AS libraries
WORKDIR /source
COPY pyproject.toml constraints.txt ./
RUN python3 -c "import tomllib; project = tomllib.load(open('pyproject.toml', 'rb'))['project']; \
extras = project['optional-dependencies']; \
print(*project['dependencies'], *extras['postgres'], *extras['dask'], sep='\n')" > requirements.txt \
    && python3 -m venv /opt/penchant \
    && /opt/penchant/bin/pip install --no-cache-dir -c constraints.txt -r requirements.txt

FROM libraries AS application
COPY . .
RUN /opt/penchant/bin/pip install --no-cache-dir -c constraints.txt --no-deps --prefix /application .

FROM ${BASE}
RUN groupadd --gid 10001 penchant \
    && useradd --uid 10001 --gid 10001 --home-dir /data --no-create-home penchant \
    && install --directory --owner penchant --group penchant /data /var/cache/penchant
COPY --from=libraries /opt/penchant /opt/penchant
COPY --from=application /application /opt/penchant
COPY --chmod=755 deploy/image/entrypoint deploy/image/probe /usr/local/bin/
ENV PATH=/opt/penchant/bin:/usr/local/bin:/usr/bin:/bin \
    PYTHONUNBUFFERED=1 \
    PENCHANT_DATA_DIR=/data \
    NUMBA_CACHE_DIR=/var/cache/penchant/kernels
# The entry point copies these kernels into the cache, and tells one build's from another's by `build`.
RUN NUMBA_CACHE_DIR=/opt/kernels python -m trainer.warm_up \
    && cat /proc/sys/kernel/random/uuid > /opt/kernels/build

USER 10001:10001
WORKDIR /data
VOLUME ["/data", "/var/cache/penchant"]
EXPOSE 8000
HEALTHCHECK --interval=5s --timeout=5s --start-period=3m CMD ["probe", "127.0.0.1:8000", "/health/ready"]
ENTRYPOINT ["entrypoint"]
CMD ["penchant", "serve", "--host", "0.0.0.0"]
