import { get } from "../lib/api.js";
import { Store } from "../lib/store.js";
import { mirrorInUrl, urlInteger, urlParameter } from "../lib/url.js";
import { reportProblems } from "../shared/problem.js";
import { mountComparison } from "./comparison.js";
import { mountRuns, mountStart } from "./runs.js";
import { mountSummary } from "./summary.js";
import { mountTaskList } from "./task-list.js";
import { mountTask } from "./task.js";

async function start(sinkId) {
  mountStart(sinkId);
  mountRuns(sinkId);
  const store = new Store({
    sink: await get(`/sinks/${sinkId}`),
    query: urlParameter("q") ?? "",
    stream: urlInteger("stream"),
    selection: urlInteger("task"),
  });
  for (const mount of [mountSummary, mountTaskList, mountTask, mountComparison]) mount(store);
  mirrorInUrl(store, ["query", "stream", "selection"], ({ query, stream, selection }) => ({
    q: query,
    stream,
    task: selection,
  }));
}

reportProblems();
start(document.body.dataset.sink);
