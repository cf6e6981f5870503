// An agent on the Vercel AI SDK. The environment gives its base URLs and keys.
import { createAnthropic } from "@ai-sdk/anthropic";
import { createOpenAI } from "@ai-sdk/openai";
import { stepCountIs, streamText, tool } from "ai";
import { z } from "zod";

const [api, session] = process.argv.slice(2);
const headers = { "x-memcoach-session": session };
const models = {
  messages: () => createAnthropic({ headers })("claude-opus-5-5"),
  chat: () => createOpenAI({ headers }).chat("gpt"),
  responses: () => createOpenAI({ headers }).responses("gpt"),
};
const ran = [];
const bash = tool({
  inputSchema: z.object({ command: z.string() }),
  execute: ({ command }) => {
    ran.push(command);
    return command.includes("build.sh") ? "error: stale index" : "looked";
  },
});
const result = streamText({
  model: models[api](),
  prompt: "Fix the build.",
  tools: { bash },
  maxRetries: 0,
  stopWhen: stepCountIs(10),
});
console.log(JSON.stringify({ text: await result.text, ran }));
