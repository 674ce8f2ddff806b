# The daemon alone. Its sandboxes are further containers on the engine whose socket it is given:
# see docs/operations.md.
FROM golang:1.27 AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
ARG VERSION=dev
RUN GOFLAGS=-trimpath make build VERSION="$VERSION"

FROM debian:trixie-slim
RUN apt-get update \
 && apt-get install -y --no-install-recommends ca-certificates git openssh-client tini \
 && rm -rf /var/lib/apt/lists/* \
 && useradd --create-home --uid 1000 samovar
COPY --from=build /src/dist/samovar /usr/local/bin/samovar
USER samovar
WORKDIR /home/samovar
VOLUME /home/samovar
EXPOSE 8731
ENTRYPOINT ["tini", "--", "samovar"]
CMD ["run"]
