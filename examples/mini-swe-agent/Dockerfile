# docker build -t rulekeep-mini-swe-agent:local examples/mini-swe-agent
FROM python:3.12.12-slim-bookworm@sha256:593bd06efe90efa80dc4eee3948be7c0fde4134606dd40d8dd8dbcade98e669c
COPY requirements.txt /opt/agent/
RUN pip install --no-cache-dir -r /opt/agent/requirements.txt
COPY agent.py /opt/agent/
# The container has no network, so LiteLLM must not try to fetch its price list.
ENV LITELLM_LOCAL_MODEL_COST_MAP=True MSWEA_SILENT_STARTUP=1
