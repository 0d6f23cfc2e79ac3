# From the top of the clone:
#   docker build -f examples/deploy/Dockerfile -t holdfast .
#   docker run -v "$PWD/holdfast.yaml:/etc/holdfast/holdfast.yaml:ro" -p 8083:8083 holdfast
FROM golang:1.26 AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
RUN CGO_ENABLED=0 make install PREFIX=/out && mkdir -m 1777 /out/tmp

FROM scratch
COPY --from=build /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/
# /bin has the worker and its plugins, and /tmp takes the plugins' sockets.
COPY --from=build /out/ /
USER 65532:65532
ENV HOLDFAST_ADMIN_LISTEN=0.0.0.0:8083
EXPOSE 8083
ENTRYPOINT ["/bin/holdfast"]
CMD ["run", "-c", "/etc/holdfast/holdfast.yaml"]
