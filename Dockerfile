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
# A new volume takes its folder's mode, and `docker run --user` may name any account.
RUN groupadd --gid 10001 penchant \
    && useradd --uid 10001 --gid 10001 --home-dir /data --no-create-home penchant \
    && install --directory --mode 777 --owner penchant --group penchant /data /var/cache/penchant
COPY --from=libraries /opt/penchant /opt/penchant
COPY --from=application /application /opt/penchant
COPY --chmod=755 deploy/image/probe /usr/local/bin/
# These kernels are read in place. Those for another kind of processor go to NUMBA_CACHE_DIR.
RUN /opt/penchant/bin/python -m penchant.trainer.warm_up
ENV PATH=/opt/penchant/bin:/usr/local/bin:/usr/bin:/bin \
    PYTHONUNBUFFERED=1 \
    PENCHANT_DATA_DIR=/data \
    NUMBA_CACHE_DIR=/var/cache/penchant

USER 10001:10001
WORKDIR /data
VOLUME ["/data", "/var/cache/penchant"]
EXPOSE 8000
HEALTHCHECK --interval=5s --timeout=5s --start-period=3m CMD ["probe", "127.0.0.1:8000", "/health/ready"]
CMD ["penchant", "serve", "--host", "0.0.0.0"]
