FROM python:3.12-slim-bookworm AS build

# PyPI's torch for Linux brings gigabytes of CUDA, which serving does not use.
ARG TORCH_INDEX=https://download.pytorch.org/whl/cpu
ENV PIP_NO_CACHE_DIR=1 PIP_DISABLE_PIP_VERSION_CHECK=1 PATH=/opt/oddlink/bin:$PATH
WORKDIR /source

COPY constraints.txt ./
RUN python -m venv /opt/oddlink \
 && pip install --no-deps --index-url "$TORCH_INDEX" --constraint constraints.txt torch \
 && rm -rf /opt/oddlink/lib/python3*/site-packages/torch/include /opt/oddlink/lib/python3*/site-packages/torch/test

COPY . .
RUN pip install --constraint constraints.txt . \
 && XDG_CACHE_HOME=/var/cache/kernels python deploy/warm_kernels.py


FROM python:3.12-slim-bookworm

RUN useradd --uid 10001 --create-home oddlink && install -d -o oddlink -g oddlink /data
COPY --from=build /opt/oddlink /opt/oddlink
# Writable, because another kind of processor than the builder's compiles the kernels again.
COPY --from=build --chown=10001:10001 /var/cache/kernels /var/cache/kernels
COPY --chmod=755 deploy/first_run.py deploy/demo.sh /opt/oddlink/bin/

# On this address the service refuses to start without a token.
ENV PATH=/opt/oddlink/bin:$PATH XDG_CACHE_HOME=/var/cache/kernels ODDLINK_HOST=0.0.0.0
USER 10001:10001
WORKDIR /data
EXPOSE 8000

HEALTHCHECK --interval=10s --timeout=5s --start-period=5m CMD ["python", "-I", "-c", "import http.client as h, os, ssl; port = int(os.environ.get('ODDLINK_PORT', 8000)); c = h.HTTPSConnection('127.0.0.1', port, context=ssl._create_unverified_context()) if os.environ.get('ODDLINK_TLS_CERT') else h.HTTPConnection('127.0.0.1', port); c.request('GET', '/readyz'); exit(c.getresponse().status != 200)"]

ENTRYPOINT ["oddlink"]
CMD ["serve"]
