# From the repository's root:
#   docker build -f docker/Dockerfile --target cpu -t reid-pipeline .
#   docker build -f docker/Dockerfile --target cuda -t reid-pipeline:cuda .
FROM python:3.11-slim-bookworm AS base
ENV PYTHONUNBUFFERED=1 PIP_NO_CACHE_DIR=1 PIP_CONSTRAINT=/source/constraints.txt \
    REID_CACHE=/cache/reid XDG_CACHE_HOME=/cache HF_HOME=/cache/huggingface NUMBA_CACHE_DIR=/cache/numba
RUN useradd --uid 10001 --create-home reid && install -d -o reid /cache /data
COPY docker/healthcheck.py /usr/local/lib/
COPY constraints.txt pyproject.toml README.md LICENSE /source/
COPY pipeline /source/pipeline
COPY stages /source/stages
WORKDIR /data
VOLUME ["/cache", "/data"]
EXPOSE 8750
HEALTHCHECK --start-period=5m CMD ["python", "/usr/local/lib/healthcheck.py"]
ENTRYPOINT ["run-pipeline"]
CMD ["--cameras", "/config/cams.yaml", "--out", "/data/out", "--log-format", "json"]

# PyPI's PyTorch brings CUDA with it. The driver comes from NVIDIA's container toolkit.
FROM base AS cuda
ENV NVIDIA_VISIBLE_DEVICES=all NVIDIA_DRIVER_CAPABILITIES=compute,utility
RUN pip install /source
USER 10001

FROM base AS cpu
ARG TORCH_INDEX=https://download.pytorch.org/whl/cpu
RUN pip install --no-deps --index-url "$TORCH_INDEX" torch torchvision && pip install /source
USER 10001
