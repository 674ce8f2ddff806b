# Adds Claude Code and opencode to an image, for sandbox.image:
#
#   docker build --build-arg BASE=golang:1.27 -t agent-go - <packaging/agent.Dockerfile
#
# The base needs glibc and a shell; it does not need Node.
ARG BASE=buildpack-deps:stable

FROM node:26-slim AS clis
ARG CLAUDE_CODE_VERSION=2.1.361
ARG OPENCODE_VERSION=1.19.6
# opencode's search tools download ripgrep unless it is on PATH, and a sandbox has no network.
RUN apt-get update && apt-get install -y --no-install-recommends ripgrep
# Each platform package holds one self-contained program.
RUN arch=$(node -p process.arch) \
 && npm install --prefix /clis --ignore-scripts \
      "@anthropic-ai/claude-code-linux-$arch@$CLAUDE_CODE_VERSION" "opencode-linux-$arch@$OPENCODE_VERSION" \
 && install -D -t /out \
      "/clis/node_modules/@anthropic-ai/claude-code-linux-$arch/claude" \
      "/clis/node_modules/opencode-linux-$arch/bin/opencode" /usr/bin/rg

FROM $BASE
COPY --from=clis /out/ /usr/local/bin/
RUN claude --version && opencode --version && rg --version
