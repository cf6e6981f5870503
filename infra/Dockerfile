# From the repository's root: docker build --file infra/Dockerfile --tag memcoach:0.2.0 .
FROM python:3.11-slim AS build
WORKDIR /source
COPY README.md constraints.txt pyproject.toml ./
COPY services services
RUN python -m venv /opt/memcoach \
 && /opt/memcoach/bin/pip install --no-cache-dir --constraint constraints.txt '.[server,bedrock,vertex]'

FROM python:3.11-slim
COPY --from=build /opt/memcoach /opt/memcoach
ENV PATH=/opt/memcoach/bin:$PATH PYTHONDONTWRITEBYTECODE=1
# A number, as Kubernetes cannot tell that a name is not root.
USER 65532:65532
EXPOSE 8080
ENTRYPOINT ["memcoach"]
CMD ["worker", "--host", "0.0.0.0", "--port", "8080"]
