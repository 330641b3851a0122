FROM python:3.11-slim AS build
WORKDIR /source
COPY . .
RUN python -m venv --without-pip /opt/runwake \
    && python -m pip --python /opt/runwake/bin/python install --no-cache-dir --constraint constraints.txt .

FROM python:3.11-slim
RUN useradd --uid 65532 --create-home --shell /usr/sbin/nologin runwake
COPY --from=build /opt/runwake /opt/runwake
ENV PATH=/opt/runwake/bin:$PATH PYTHONUNBUFFERED=1
USER 65532
ENTRYPOINT ["runwake"]
CMD ["--help"]
