FROM rust:1.95.0-bookworm AS build
WORKDIR /source
COPY . .
RUN --mount=type=cache,target=/usr/local/cargo/registry --mount=type=cache,target=/source/target \
    cargo build --release --locked --features vendored --bin cleanpoint && strip -o /cleanpoint target/release/cleanpoint

# OpenSSL and librdkafka are linked in. This adds the C library, CA certificates and time zones, and no shell.
FROM gcr.io/distroless/cc-debian12:nonroot
COPY --from=build /cleanpoint /usr/local/bin/cleanpoint
USER 65532:65532
EXPOSE 9746
ENTRYPOINT ["/usr/local/bin/cleanpoint"]
CMD ["--help"]
