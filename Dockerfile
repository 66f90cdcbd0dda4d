FROM python:3.12-slim-bookworm AS build
ENV PIP_NO_CACHE_DIR=1 PIP_DISABLE_PIP_VERSION_CHECK=1 THYMA_CACHE=/opt/thyma/cache
ARG THYMA_EMBEDDING_MODEL=Xenova/all-MiniLM-L6-v2
WORKDIR /opt/thyma/source
COPY . .
RUN python -m venv /opt/thyma/venv \
    && /opt/thyma/venv/bin/pip install --constraint constraints.txt . \
    && /opt/thyma/venv/bin/python -P -m thyma_web.manage fetch_model \
    && mkdir -p /opt/thyma/cache && chmod -R a+rX /opt/thyma/cache

FROM python:3.12-slim-bookworm
ARG THYMA_EMBEDDING_MODEL=Xenova/all-MiniLM-L6-v2
RUN useradd --uid 10001 --create-home thyma
COPY --from=build /opt/thyma/venv /opt/thyma/venv
COPY --from=build /opt/thyma/cache /opt/thyma/cache
ENV PATH=/opt/thyma/venv/bin:$PATH THYMA_CACHE=/opt/thyma/cache HF_HUB_OFFLINE=1 \
    THYMA_EMBEDDING_MODEL=$THYMA_EMBEDDING_MODEL THYMA_LOG_FORMAT=json PYTHONUNBUFFERED=1
USER 10001
WORKDIR /home/thyma
EXPOSE 8470
HEALTHCHECK --interval=10s --timeout=6s --start-period=120s \
    CMD ["python", "-c", "import http.client as h; c = h.HTTPConnection('127.0.0.1', 8470, timeout=5); c.request('GET', '/readyz'); raise SystemExit(c.getresponse().status != 200)"]
CMD ["python", "-P", "-m", "thyma_web.serve", "web", "--host", "0.0.0.0", "--port", "8470"]
