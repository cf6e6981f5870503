#!/bin/sh
# Puts the Codex CLI and the Vercel AI SDK into .venv/clients, for the proxy's tests.
set -eu
cd "$(dirname "$0")/../.."

if ! command -v npm >/dev/null; then
  echo "npm is not on PATH. Install Node.js 20 or later." >&2
  exit 1
fi
npm install --prefix .venv/clients --silent --ignore-scripts --no-audit --no-fund \
  --no-update-notifier --save-exact \
  @openai/codex@0.177.4 ai@6.0.347 @ai-sdk/anthropic@3.0.146 @ai-sdk/openai@3.0.141 zod@4.6.7
