# Stands in for the images of PostgreSQL, Caddy and SeaweedFS: their programs, users and folders.
ARG BASE
FROM ${BASE}
RUN mkdir /etc/postgresql-common \
    && echo "create_main_cluster = false" > /etc/postgresql-common/createcluster.conf \
    && apt-get update \
    && apt-get install --yes --no-install-recommends -o Dpkg::Options::=--force-confold busybox postgresql \
    && ln -s /bin/busybox /usr/local/bin/wget \
    && useradd --uid 1000 seaweed \
    && install --directory --owner seaweed /data \
    && install --directory --owner postgres --mode 700 /var/lib/postgresql/data \
    && install -D --mode 644 /dev/null /etc/caddy/Caddyfile
COPY --chmod=755 caddy weed start-postgres /usr/local/bin/
CMD ["start-postgres"]
