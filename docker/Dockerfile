# From the repository's root:
#   docker build -f docker/Dockerfile --target cpu -t reid-pipeline .
#   docker build -f docker/Dockerfile --target cuda -t reid-pipeline:cuda .
FROM python:3.11-slim-bookworm AS base
ENV PYTHONUNBUFFERED=1 PIP_NO_CACHE_DIR=1 \
    REID_CACHE=/cache/reid XDG_CACHE_HOME=/cache HF_HOME=/cache/huggingface NUMBA_CACHE_DIR=/cache/numba
RUN useradd --uid 10001 --create-home reid && install -d -o reid /cache /data
COPY pyproject.toml README.md LICENSE /source/
COPY pipeline /source/pipeline
COPY stages /source/stages
WORKDIR /data
VOLUME ["/cache", "/data"]
EXPOSE 8750
HEALTHCHECK --start-period=5m CMD ["python", "-c", "import urllib.request as r; r.urlopen('http://127.0.0.1:8750/healthz', timeout=9)"]
ENTRYPOINT ["run-pipeline"]
CMD ["--cameras", "/config/cams.yaml", "--out", "/data/out", "--log-format", "json"]

# PyPI's PyTorch brings CUDA with it. The driver comes from NVIDIA's container toolkit.
FROM base AS cuda
ENV NVIDIA_VISIBLE_DEVICES=all NVIDIA_DRIVER_CAPABILITIES=compute,utility
RUN pip install torch==2.14.1 torchvision==0.29.1 /source
USER 10001

FROM base AS cpu
ARG TORCH_INDEX=https://download.pytorch.org/whl/cpu
RUN pip install --index-url "$TORCH_INDEX" torch==2.14.1 torchvision==0.29.1 && pip install /source
USER 10001
