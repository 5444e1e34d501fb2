import { graphInUrl, graphParameters } from "../graph/settings.js";
import { get } from "../lib/api.js";
import { keepClicksAcrossRedraws } from "../lib/clicks.js";
import { Store } from "../lib/store.js";
import { mirrorInUrl, urlInteger, urlParameter } from "../lib/url.js";
import { reportFailedDownloads } from "../shared/downloads.js";
import { reportProblems } from "../shared/problem.js";
import { mountWhy } from "../why/pane.js";
import { questionInUrl, questionParameters } from "../why/questions.js";
import { mountComparison } from "./comparison.js";
import { mountEditor } from "./editing.js";
import { mountFindings } from "./findings.js";
import { mountGraph } from "./graph.js";
import { LONGEST_QUERY, mountLog } from "./log.js";
import { mountOrigin } from "./origin.js";
import { mountRankGrid } from "./rank-grid.js";
import { mountRuns, mountStart } from "./runs.js";
import { mountSummary } from "./summary.js";
import { mountTaskList } from "./task-list.js";
import { mountTask } from "./task.js";
import { mountVerdict } from "./verdict.js";

const PANES = [
  mountSummary,
  mountTaskList,
  mountLog,
  mountTask,
  mountFindings,
  mountEditor,
  mountVerdict,
  mountOrigin,
  mountRankGrid,
  mountComparison,
  mountGraph,
  mountWhy,
];

async function start(sinkId) {
  mountStart(sinkId);
  mountRuns(sinkId);
  const store = new Store({
    sink: await get(`/sinks/${sinkId}`),
    query: urlParameter("q") ?? "",
    stream: urlInteger("stream"),
    selection: urlInteger("task"),
    // `{task}`, for the list to select and bring into view.
    sought: null,
    // What the server makes of an error log.
    log: null,
    // The checker's report once it has arrived, and the index of the finding that is open.
    report: null,
    finding: urlInteger("finding"),
    tab: urlParameter("tab") === "graph" ? "graph" : "list",
    graph: graphInUrl(),
    // What the Why pane is asked, and the tasks that its answer names.
    question: questionInUrl(),
    cited: [],
  });
  for (const mount of PANES) mount(store);
  const mirrored = ["query", "stream", "selection", "finding", "tab", "graph", "question"];
  mirrorInUrl(store, mirrored, (state) => ({
    q: state.query.length > LONGEST_QUERY ? null : state.query,
    stream: state.stream,
    task: state.selection,
    // The first finding is open anyway.
    finding: state.finding || null,
    tab: state.tab === "graph" ? "graph" : null,
    ...graphParameters(state),
    ...questionParameters(state),
  }));
}

reportProblems();
reportFailedDownloads();
keepClicksAcrossRedraws();
start(document.body.dataset.sink);
