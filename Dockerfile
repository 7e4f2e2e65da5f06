# The moderation service, with its model inside. This file has not been built or run.
#   docker build -t safemanifold . && docker run -p 8000:8000 -e SAFEMANIFOLD_API_KEYS=a-long-secret safemanifold
FROM python:3.11-slim
RUN pip install --no-cache-dir torch==2.13.0 --index-url https://download.pytorch.org/whl/cpu
COPY pyproject.toml README.md LICENSE /source/
COPY src /source/src
COPY model_card /source/model_card
COPY spaces_demo /source/spaces_demo
RUN pip install --no-cache-dir "/source[serve]" && useradd --create-home service
USER service
RUN safemanifold rewrite "This downloads the backbone."
ENV HF_HUB_OFFLINE=1
EXPOSE 8000
HEALTHCHECK --start-period=60s CMD ["python", "-c", "import urllib.request as u; u.urlopen('http://127.0.0.1:8000/health')"]
ENTRYPOINT ["safemanifold", "serve", "--host", "0.0.0.0"]
