# Home Assistant's app, and the plain container. First put the source beside this file, from a clone:
#   git archive -o firmware_configs/home-assistant/app/earwitness.tar.gz HEAD
# Debian, since LiteRT has no wheel for Alpine on ARM.
FROM debian:trixie-slim

RUN apt-get update \
    && apt-get install --yes --no-install-recommends ca-certificates python3 python3-venv \
    && rm -rf /var/lib/apt/lists/*

COPY earwitness.tar.gz /tmp/earwitness.tar.gz
RUN python3 -m venv /opt/earwitness \
    && /opt/earwitness/bin/pip install --no-cache-dir "earwitness[mqtt,metrics,zeroconf,home-assistant] @ file:///tmp/earwitness.tar.gz" \
    && rm /tmp/earwitness.tar.gz

COPY start.py /start.py
# The first start puts Whisper's weights in /data, which outlives the image.
ENV PATH=/opt/earwitness/bin:$PATH STATE_DIRECTORY=/data \
    EARWITNESS_CACHE=/data/cache HF_HOME=/data/cache/hub HF_HUB_DISABLE_XET=1
VOLUME /data
EXPOSE 10300
ENTRYPOINT ["python", "/start.py"]
