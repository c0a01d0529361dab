// A chat app on each of LangChain's two `useStream` hooks. It knows nothing of Signoff.

import { useStream as overRuns } from "@langchain/langgraph-sdk/react";
import { useStream as overCommands } from "@langchain/react";
import { createElement, useState } from "react";
import { createRoot } from "react-dom/client";

const given = new URLSearchParams(location.search);
const useStream = { runs: overRuns, commands: overCommands }[given.get("hook")];
const defaultHeaders = { authorization: `Bearer ${given.get("token")}` };

function Chat() {
  const [threadId, onThreadId] = useState(given.get("thread"));
  const options = { apiUrl: given.get("server"), assistantId: "batched", fetchStateHistory: true };
  const stream = useStream({ ...options, defaultHeaders, threadId, onThreadId });
  Object.assign(window, { stream, threadId });
  const state = stream.error ? `error: ${stream.error.message}` : stream.interrupt ? "paused" : "idle";
  const lines = stream.messages.map((message) => `${message.type}: ${message.content}`);
  return createElement("pre", null, [...lines, stream.isLoading ? "loading" : state].join("\n"));
}

createRoot(document.body.appendChild(document.createElement("div"))).render(createElement(Chat));
