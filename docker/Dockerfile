# Build from the repository's root: docker build -f docker/Dockerfile -t braid .
FROM golang:1.26 AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
ARG VERSION=dev
RUN CGO_ENABLED=0 go build -trimpath -pgo=cmd/node/cpu.pgo -ldflags "-s -w -X main.version=${VERSION}" -o /out/braid ./cmd/node \
 && mkdir /out/data

# This base has CA certificates, /tmp and a user, but no shell.
FROM gcr.io/distroless/static-debian12:nonroot
COPY --from=build /out/braid /usr/local/bin/braid
# A new volume takes its owner from this folder.
COPY --from=build --chown=65532:65532 /out/data /data
USER 65532:65532
WORKDIR /data
ENTRYPOINT ["/usr/local/bin/braid"]
CMD ["--help"]
